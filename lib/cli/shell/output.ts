import { escapeCharacter, printable } from '../../io/text.ts';

export function printJson(value: unknown, indent = 2): void {
  console.log(
    JSON.stringify(value, null, indent).replace(
      /[\u007F-\u009F\u202A-\u202E\u2066-\u2069]/g,
      escapeCharacter,
    ),
  );
}

export function formatTable(rows: readonly (readonly (string | number)[])[]): string {
  const cells = rows.map((row) => row.map((cell) => printable(`${cell}`.replace(/\s*\n\s*/g, ' '))));
  const widths = (cells[0] ?? []).map((_, column) =>
    cells.reduce((width, row) => Math.max(width, row[column]?.length ?? 0), 0),
  );
  return cells
    .map((row) =>
      row
        .map((cell, column) => cell.padEnd(widths[column] ?? 0))
        .join('  ')
        .trimEnd(),
    )
    .join('\n');
}
