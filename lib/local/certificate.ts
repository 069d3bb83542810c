import { isIP } from 'node:net';
import { generate } from 'selfsigned';
import { LOOPBACK } from './ports.ts';

export interface Certificate {
  cert: string;
  key: string;
}

/** A self-signed certificate for a server on loopback, which others may know by another `host`. */
export async function loopbackCertificate(host: string = LOOPBACK): Promise<Certificate> {
  // The types are those of X.509's general names.
  const altNames = [...new Set([LOOPBACK, host])].map((name) =>
    isIP(name) ? { type: 7 as const, ip: name } : { type: 2 as const, value: name },
  );
  const { cert, private: key } = await generate([{ name: 'commonName', value: 'outboard-local' }], {
    keyType: 'ec',
    algorithm: 'sha256',
    // A container's clock may lag its host's.
    notBeforeDate: new Date(Date.now() - 86_400_000),
    extensions: [
      { name: 'basicConstraints', cA: true },
      { name: 'subjectAltName', altNames },
    ],
  });
  return { cert, key };
}
