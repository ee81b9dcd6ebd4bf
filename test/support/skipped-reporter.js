/** Says at the end of a run that it proves less than a whole one. Tests of real agents have "the real" in their names. */
export default class SkippedReporter {
  onTestRunEnd(files) {
    const skipped = files.flatMap((file) => [...file.children.allTests('skipped')]);
    const count = skipped.filter(({ fullName }) => /\bthe real /i.test(fullName)).length;
    if (count === 0) return;
    console.log(
      `This run skipped ${count} of the tests with real agents. .ci/run installs them and runs everything.\n`,
    );
  }
}
