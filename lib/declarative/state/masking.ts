/** A shorter text would mask a part of every message. */
const MIN_LENGTH = 4;
/** A message may have been cut to length in the middle of a secret, so a long one is also known by its pieces. */
const PIECE = /.{16}/gu;

/** Hides texts in a message: as they are, as the API server quotes them, and in base64. */
export function masked(message: string, secrets: readonly string[]): string {
  return secrets
    .filter((secret) => secret.length >= MIN_LENGTH)
    .flatMap((secret) => [...secret.split('\n'), Buffer.from(secret).toString('base64')])
    .flatMap((line) => [line.trim(), JSON.stringify(line.trim()).slice(1, -1)])
    .flatMap((form) => [form, ...(form.match(PIECE) ?? [])])
    .filter((form) => form.length >= MIN_LENGTH && message.includes(form))
    .sort((a, b) => b.length - a.length)
    .reduce((text, form) => text.replaceAll(form, '***'), message);
}
