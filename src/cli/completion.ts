import { defineVerb } from './command.ts';
import { COMPLETE } from './verbs.ts';

// Each script hands baton the words so far and gets lines of `value<TAB>description`, or none to complete a file name.
// No value is ever expanded by the shell.
const SCRIPTS: Record<string, string> = {
  bash: `_baton() {
  local line
  COMPREPLY=()
  while IFS= read -r line; do
    COMPREPLY+=("\${line%%$'\\t'*}")
  done < <(command baton ${COMPLETE} "\${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _baton baton`,

  zsh: `#compdef baton
_baton() {
  local -a lines
  lines=(\${(f)"$(command baton ${COMPLETE} "\${(@)words[2,CURRENT]}" 2>/dev/null)"})
  lines=("\${(@)lines/$'\\t'/:}")
  if (( $#lines )); then _describe -V baton lines; else _files; fi
}
if [[ $funcstack[1] == _baton ]]; then _baton "$@"; else compdef _baton baton; fi`,

  fish: `function __baton_candidates
    set -l current (commandline -ct)
    set -l lines (command baton ${COMPLETE} (commandline -opc)[2..] "$current" 2>/dev/null)
    if set -q lines[1]
        printf '%s\\n' $lines
    else
        __fish_complete_path "$current"
    end
end
complete -c baton -f -k -a '(__baton_candidates)'`,
};

export const verb = defineVerb({
  positionals: {
    shell: {
      type: 'string',
      choices: Object.keys(SCRIPTS),
      coerce: (shell: string): string => String(shell).toLowerCase(),
      demandOption: true,
    },
  },
  options: {},
  examples: [
    ['source <($0 completion bash)', 'In ~/.bashrc'],
    ['source <($0 completion zsh)', 'In ~/.zshrc, after compinit'],
    ['$0 completion fish | source', 'In ~/.config/fish/config.fish'],
  ],
  async run({ shell }, ui) {
    ui.result({ shell, script: `${SCRIPTS[shell]}\n` }, [SCRIPTS[shell]]);
  },
});
