/**
 * How a run of bytes is to be read by the masker and the path rewriter.
 * `json` is JSON Lines or one JSON document, whose strings are escaped. `text` is any other UTF-8 text.
 * Either is only ever cut after a line feed.
 */
export type Syntax = 'json' | 'text';
