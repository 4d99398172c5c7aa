/** The Holes view: by file and function, by priority or by rule, with each hole's evidence beneath it. */

import * as vscode from "vscode";
import { ICONS } from "./filling";
import type { Holes } from "./holes";
import { fileName } from "./places";
import type { Hole, Scope } from "./protocol";
import { counted, label } from "./text";

const { None, Collapsed, Expanded } = vscode.TreeItemCollapsibleState;
const COLOURS = { error: "problemsErrorIcon", warning: "problemsWarningIcon", hint: "problemsInfoIcon" };
// Above this many, groups start closed.
const MOST_SHOWN = 200;
const REDRAW_MILLISECONDS = 300;

type Fields = vscode.TreeItem & { scope?: Scope };
type Grouping = "file" | "priority" | "rule";

/** `holes` are those that the item stands for. */
export class Item extends vscode.TreeItem {
  /** How its holes are accepted: a group's in bulk. */
  scope: Scope = {};

  constructor(
    title: string,
    readonly holes: Hole[],
    readonly children: () => Item[],
    fields: Fields,
  ) {
    super(title);
    Object.assign(this, fields);
  }
}

function grouped(holes: Hole[], key: (hole: Hole) => string): [string, Hole[]][] {
  const groups = new Map<string, Hole[]>();
  for (const hole of holes)
    groups
      .set(key(hole), groups.get(key(hole)) ?? [])
      .get(key(hole))
      ?.push(hole);
  return [...groups];
}

function goTo(uri: string, range: Hole["range"]): vscode.Command {
  return { title: "Go to", command: "liftls.reveal", arguments: [uri, range, true] };
}

function context(kind: string, holes: Hole[]): string {
  const fillable = holes.some((one) => one.fills.length) ? " fillable" : "";
  return kind + fillable + (holes.some((one) => one.rejectable) ? " rejectable" : "");
}

function holeItem(hole: Hole, description: string): Item {
  const { uri, id } = hole.ref;
  const [best] = hole.fills;
  const line = (title: string, icon: string, fields: vscode.TreeItem) =>
    new Item(label(title), [], () => [], { iconPath: new vscode.ThemeIcon(icon), tooltip: title, ...fields });
  const children = () => [
    ...hole.evidence.map((one) => {
      const where = `${one.uri === uri ? "Line " : `${fileName(one.uri)}:`}${one.range.start.line + 1}`;
      return line(`${where}: ${one.message}`, "search", { command: goTo(one.uri, one.range) });
    }),
    ...(best ? [line(`Fill: ${best.title}`, "wrench", { description: best.detail })] : []),
  ];
  return new Item(label(hole.message), [hole], children, {
    id: `${uri} ${hole.ref.function} ${id}`,
    description,
    tooltip: [`${hole.code} (${hole.priority})`, hole.message, best && `Fill: ${best.title}`, best?.caveat]
      .filter(Boolean)
      .join("\n"),
    iconPath: new vscode.ThemeIcon(
      ICONS[hole.severity],
      new vscode.ThemeColor(`${COLOURS[hole.severity]}.foreground`),
    ),
    collapsibleState: hole.evidence.length || best ? Collapsed : None,
    contextValue: context("hole", [hole]),
    command: goTo(uri, hole.range),
  });
}

export class HolesTree implements vscode.TreeDataProvider<Item> {
  private grouping: Grouping = "file";
  private readonly changed = new vscode.EventEmitter<undefined>();
  private readonly view: vscode.TreeView<Item>;
  readonly onDidChangeTreeData = this.changed.event;

  constructor(
    private readonly holes: Holes,
    context: vscode.ExtensionContext,
  ) {
    this.view = vscode.window.createTreeView("liftls.holes", { treeDataProvider: this, canSelectMany: true });
    context.subscriptions.push(
      this.view,
      // VS Code can put rows under the wrong parent when it first draws a tree with two open levels.
      this.view.onDidChangeVisibility(() =>
        setTimeout(() => this.changed.fire(undefined), REDRAW_MILLISECONDS),
      ),
      holes.onDidChange(() => {
        const value = this.all().filter((one) => one.severity !== "hint").length;
        this.view.badge = { value, tooltip: `${counted(value, "hole")} with an error or a warning` };
        this.changed.fire(undefined);
      }),
    );
  }

  /** Most urgent first. */
  all(): Hole[] {
    const files = [...this.holes.byFile].sort(([one], [other]) => one.localeCompare(other));
    return files.flatMap(([, own]) => own).sort((one, other) => one.rank - other.rank);
  }

  groupBy(grouping: Grouping): void {
    this.grouping = grouping;
    void vscode.commands.executeCommand("setContext", "liftls.grouping", grouping);
    this.changed.fire(undefined);
  }

  getTreeItem(item: Item): Item {
    return item;
  }

  getChildren(item?: Item): Item[] {
    if (item) return item.children();
    const all = this.all();
    const group = (id: string, title: string, holes: Hole[], children: () => Item[], fields: Fields) =>
      new Item(title, holes, children, {
        id,
        description: counted(holes.length, "hole"),
        collapsibleState: all.length > MOST_SHOWN ? Collapsed : Expanded,
        contextValue: context("group", holes),
        scope: { bulk: true },
        ...fields,
      });
    const row = (hole: Hole) => holeItem(hole, `${fileName(hole.ref.uri)} ${hole.function ?? ""}`);
    if (this.grouping === "priority")
      return grouped(all, (hole) => hole.priority).map(([name, own]) =>
        group(name, name, own, () => own.map(row), {}),
      );
    if (this.grouping === "rule")
      return grouped(all, (hole) => hole.code).map(([rule, own]) =>
        group(rule, rule, own, () => own.map(row), { scope: { bulk: true, rule } }),
      );
    return grouped(all, (one) => one.ref.uri).map(([uri, inFile]) => {
      const functions = () =>
        grouped(inFile, (one) => one.function ?? "(top level)").map(([name, own]) =>
          group(`${uri} ${name}`, name, own, () => own.map((one) => holeItem(one, one.code)), {
            iconPath: new vscode.ThemeIcon("symbol-function"),
          }),
        );
      const fields = { resourceUri: vscode.Uri.parse(uri), iconPath: vscode.ThemeIcon.File };
      return group(uri, fileName(uri), inFile, functions, fields);
    });
  }
}

/** A button on one of several selected rows acts on them all. */
export function chosen(item: Item, selection?: Item[]): Hole[] {
  return [...new Set((selection ?? [item]).flatMap((one) => one.holes))];
}

/** A selection that holds a group is accepted in bulk. It names a rule only if that is its one group. */
export function scopeOf(item: Item, selection?: Item[]): Scope {
  const [group, ...others] = (selection ?? [item]).filter((row) => row.scope.bulk);
  return others.length ? { bulk: true } : (group?.scope ?? {});
}
