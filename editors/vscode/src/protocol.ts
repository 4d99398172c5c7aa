/** The shapes of the server's `liftls.editor.*` commands. */

import type { Position, Range, TextEdit } from "vscode-languageclient";

/** Must equal the server's `experimental.liftls.protocol`. */
export const PROTOCOL = 5;

/** Names a hole, and perhaps what to fill it with. It goes back to the server as it came. */
export interface Ref {
  uri: string;
  function: string;
  id: string;
  session_id?: string;
  suggestion?: string;
  value?: string;
}

export interface Fill {
  title: string;
  detail: string;
  caveat: string | null;
  ref: Ref;
}

export interface Hole {
  ref: Ref;
  function: string | null;
  identifier: string;
  code: string;
  severity: "error" | "warning" | "hint";
  priority: string;
  rank: number;
  message: string;
  /** Whether it is on the checklist, which the profile does not underline. */
  optional: boolean;
  rejectable: boolean;
  /** Whether it is in a class's session, where nothing investigates it. */
  in_class?: boolean;
  range: Range;
  evidence: { uri: string; range: Range; message: string }[];
  fills: Fill[];
  /** What to type, or null if the hole takes only a suggestion. */
  advice: string | null;
}

/** A function or a class, by name or by a position within it. */
export interface Place {
  uri: string;
  function?: string;
  position?: Position;
}

export interface Page {
  uri: string;
  function: string;
  session_id: string | null;
  status: "active" | "finalized";
  title: string;
  standing: string;
  signature: string;
  sections: { title: string; rows: { text: string; more: string[]; hole: string | null }[] }[];
  holes: Hole[];
  checklist: number;
  pending: number;
  /** Whether the spec has a postcondition or an invariant to prove. */
  promises: boolean;
  /** For a class whose methods lack types: what fills them all with their first suggestions. */
  types: Ref | null;
}

export interface Outcome {
  count: number;
  skipped: string[];
}

/** With `bulk`, the server chooses the fills as `fix --unsafe` does. `rule` is one that the user named. */
export interface Scope {
  bulk?: boolean;
  rule?: string;
}

/** `left_out` has a sentence for each reason why holes were not filled in bulk. */
export interface Filled extends Outcome {
  left_out: string[];
}

export interface Preview extends Filled {
  files: Change[];
  fills: (Omit<Fill, "ref"> & { uri: string; function: string | null })[];
}

export interface Change {
  uri: string;
  before: string;
  after: string;
}

/** A function or a hole, or else a question. With an empty one, the latest investigation goes on. */
export interface Investigation extends Partial<Place> {
  hole?: string;
  question?: string;
  agent?: string;
  model?: string;
}

type Both<Argument, Result> = [Argument, Result];
/** A rejection, by the revision that made it. */
type Rejection = { uri: string; session_id: string; version: number; count: number };

export interface Commands {
  "editor.file": Both<{ uri: string }, Hole[]>;
  "editor.function": Both<Place, Hole[]>;
  "editor.next": Both<Place, Hole | null>;
  "editor.page": Both<Place, Page | null>;
  "editor.scan": Both<{ uri?: string }, { holes: Hole[]; files: number; errors: string[] }>;
  "editor.check": Both<Ref, { reason: string | null }>;
  "editor.preview": Both<Scope & { holes: Ref[] }, Preview>;
  "editor.fill": Both<Scope & { holes: Ref[] }, Filled & { notes: string[] }>;
  "editor.reject": Both<{ holes: Ref[]; why: string }, Outcome & { undo: Rejection[] }>;
  "editor.unreject": Both<{ rejections: Rejection[] }, Outcome>;
  "editor.finalize": Both<Place & { why?: string }, { message: string }>;
  "editor.verify": Both<Place, { message: string; is_proved: boolean }>;
  "editor.tests": Both<Place, { uri: string; message: string }>;
  "editor.project": Both<{ uri: string }, { markdown: string }>;
  survey: Both<{ uri: string }, { markdown: string; message: string }>;
  investigate: Both<Investigation, { status: string; message: string; uri: string }>;
  trace: Both<
    { uri?: string; args: string[]; python?: string },
    { status: string; message: string; output: string }
  >;
  "session.undo": Both<Place, { revisions: { value: string | null; hole: string | null }[] }>;
  "session.generate": Both<
    Place & { write?: boolean },
    { edit: { documentChanges: { edits: TextEdit[] }[] } | null }
  >;
}
