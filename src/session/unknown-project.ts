/** Whether a project is `UNKNOWN_PROJECT`, or a folder in it where a store tells such projects apart. */
export const isUnknownProject = (project: string): boolean => /[\\/]\(unknown\)([\\/]\w+)?$/.test(project);
