import { describe } from 'vitest';
import { useRuntime } from '../support/runtime.ts';
import { applyScenarios } from './manifest/apply.ts';
import { commandScenarios } from './manifest/commands.ts';
import { driftScenarios } from './manifest/drift.ts';
import { pruneScenarios } from './manifest/prune.ts';
import { registryScenarios } from './manifest/registry.ts';
import { remoteScenarios } from './manifest/remote.ts';
import { resourceScenarios } from './manifest/resource.ts';
import { sourceScenarios } from './manifest/sources.ts';

// Each sandbox is a process here, so fewer of them leave the machine to the API servers.
const runtime = useRuntime({ controllers: [{ controller: 'manifest', concurrency: 2 }], clusters: 2 });

describe.concurrent('a Manifest', () => {
  describe('and its default resource', () => resourceScenarios(runtime));
  describe('applying', () => applyScenarios(runtime));
  describe('pruning', () => pruneScenarios(runtime));
  describe('repairing', () => driftScenarios(runtime));
  describe('pulling', () => registryScenarios(runtime));
  describe('from a source', () => sourceScenarios(runtime));
  describe('in another cluster', () => remoteScenarios(runtime));
  describe('from the command line', () => commandScenarios(runtime));
});
