import { afterAll, afterEach, beforeAll, describe, vi } from 'vitest';
import { deletionScenarios } from './releases/deletions.ts';
import { world } from './releases/harness.ts';
import { helmScenarios } from './releases/helm.ts';
import { kymaScenarios } from './releases/kyma.ts';
import { storedScenarios } from './releases/stored.ts';
import { takeoverScenarios } from './releases/takeovers.ts';
import { upgradeScenarios } from './releases/upgrades.ts';

// The Manifest controller in this process, against a real API server: what a release may change and delete.
beforeAll(() => world.start());
afterAll(() => world.stop());
afterEach(() => {
  vi.restoreAllMocks();
  vi.unstubAllEnvs();
});

describe('an upgrade', upgradeScenarios);
describe('what is not ours to delete', deletionScenarios);
describe('fields that others set', takeoverScenarios);
describe('a release of Helm', helmScenarios);
describe("a Manifest of today's Kyma", kymaScenarios);
describe('a Manifest that was stored', storedScenarios);
