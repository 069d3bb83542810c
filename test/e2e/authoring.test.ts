import { afterAll, beforeAll, describe } from 'vitest';
import { childrenScenarios } from './authoring/children.ts';
import { failureScenarios } from './authoring/failures.ts';
import { start, stop } from './authoring/harness.ts';
import { kindScenarios } from './authoring/kinds.ts';
import { routeScenarios } from './authoring/routes.ts';
import { statusScenarios } from './authoring/status.ts';

beforeAll(start);
afterAll(stop);

describe('children', childrenScenarios);
describe('status', statusScenarios);
describe('routes', routeScenarios);
describe('a failure', failureScenarios);
describe('kinds', kindScenarios);
