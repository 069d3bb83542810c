// The agent that runs Pulumi in a Workspace's pod, and the controllers' way to it. `server` answers gRPC,
// `automation` drives the Pulumi CLI, `source` fetches the program, and `client` is the controllers' side.

export type { ConfigItem, Operation, UpResult as UpdateResult } from '../../proto/index.ts';
export type { Agent } from './client/agent.ts';
export { AgentConnections, type AgentRoute, audienceOf } from './client/connections.ts';
export { agentEntryPoint } from './entry-point.ts';
export { AgentError, abridge, hasAgentCode, recogniseFailure } from './errors.ts';
export { AGENT_PORT } from './wire.ts';
export { UPDATE_TYPES, type UpdateType, type UpdateWork } from './work.ts';
