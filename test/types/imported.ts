// Written by "outboard import". Run it again when the CRDs change.
import { existingKind } from 'outboard';

export interface MouseBody {
  spec: {
    /**
     * Of its fur.
     */
    colour: 'white' | 'brown';
    port?: number | string;
    owner?: string | null;
    weights?: {
      [k: string]: number;
    };
    litters?: number[];
    extra?: {
      [k: string]: unknown;
    };
  };
}

export const Mouse = existingKind<MouseBody, 'Mouse'>({
  apiVersion: 'example.com/v1',
  kind: 'Mouse',
  plural: 'mice',
  namespaced: false,
});
