import { assistant, call, chained, folderOf, user } from '../support/agents/claude.js';
import { fakeSecret, jsonLines, PNG } from '../support/machine.js';

export const image = (data = PNG, media_type = 'image/png') => ({
  type: 'image',
  source: { type: 'base64', media_type, data },
});

/** A call and its result, as two records. */
export function used(name, input, content, { failed, ...toolUseResult } = {}) {
  const use = call(name, input);
  const result = { type: 'tool_result', tool_use_id: use.id, content, is_error: failed };
  return [assistant([use]), user([result], { toolUseResult })];
}

const PATCH = {
  oldStart: 12,
  oldLines: 3,
  newStart: 12,
  newLines: 4,
  lines: [
    '   const response = await fetch(url, { headers });',
    '-  if (!response.ok) return retry(url);',
    "+  const seconds = Number(response.headers.get('retry-after') ?? 1);",
    '+  if (response.status === 429) return retry(url, seconds * 1000);',
    '   return response.json();',
  ],
};

const ANSWER = `The job now **waits as long as the server asks**. It used to retry at once, which spent the rest of the quota.

| Run | Requests | Refused |
| --- | ---: | ---: |
| Before | 4,210 | 3,118 |
| After | 1,094 | 2 |

Two things are left:

1. Rotate the token, since it was pasted here.
2. Cap the wait, as [the guide](https://example.com/rate-limits) suggests:

\`\`\`ts
const wait = Math.min(seconds, 60) * 1000;
\`\`\``;

/** A made-up session with one of everything, as files in a home. */
export function sampleFiles(project = '/home/alex/work/dashboard') {
  const id = '3f2a9c1e-7b4d-4e0a-9c55-1d2e8f6a7b90';
  const secret = fakeSecret();
  const file_path = `${project}/src/sync.ts`;
  const records = [
    { type: 'custom-title', customTitle: 'Fix the nightly sync hitting the rate limit' },
    user(`The nightly sync fails with a 429. Try it with ${secret} and find out why.`),
    assistant("I'll run the job first, then look at how it retries."),
    ...used('Bash', { command: 'npm run sync' }, `Using token ${secret}\nError: 429 Too Many Requests`, {
      failed: true,
    }),
    ...used('Edit', { file_path }, 'The file has been updated.', { structuredPatch: [PATCH] }),
    ...used('Agent', { description: 'Find other callers of retry' }, 'There are none.', { agentId: 'a1' }),
    assistant(ANSWER),
    user([{ type: 'text', text: 'Is this the graph you expected?' }, image()]),
    assistant('Yes: the spike at midnight is gone.'),
    user('Write the commit message.'),
    assistant('`Honour Retry-After in the nightly sync`'),
  ];
  const subagent = [
    user('List the callers of `retry`.'),
    ...used('Grep', { pattern: 'retry\\(' }, 'src/sync.ts:13'),
    assistant('Only the sync job calls it.'),
  ].map((record) => ({ ...record, isSidechain: true }));
  const stem = `${folderOf(project)}/${id}`;
  const files = {
    [`${stem}.jsonl`]: jsonLines(chained(records, { id, project })),
    [`${stem}/subagents/agent-a1.jsonl`]: jsonLines(chained(subagent, { id, project })),
  };
  return { id, secret, files };
}

export function writeSample(machine) {
  const sample = sampleFiles(machine.project);
  for (const [name, content] of Object.entries(sample.files)) machine.write(name, content);
  return sample;
}
