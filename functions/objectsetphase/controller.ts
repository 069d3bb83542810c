// Rolls out the phases that an ObjectSet delegates to the class `default`.

import { definePhaseController } from 'outboard/phases';

export default definePhaseController({
  name: 'objectsetphase',
  class: 'default',
  skipEchoes: true,
  // A phase may hold any kind, roles and their bindings included.
  rules: [{ apiGroups: ['*'], resources: ['*'], verbs: ['*'] }],
});
