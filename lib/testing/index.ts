export type { ExternalClusterOptions } from '../local/cluster/external/external-cluster.ts';
export type { CrashReport, CrashScenario } from './crash-check.ts';
export type { RoundTripOptions, RoundTripReport } from './round-trips.ts';
export {
  type SettleOptions,
  startTestCluster,
  type TestCluster,
  type TestClusterOptions,
} from './test-cluster.ts';
export type { RunRecord } from './worker.ts';
