import { z } from 'zod';
import { conditionsSchema } from '../../controller/kinds/kind.ts';
import type { Unstructured } from '../../kube/objects.ts';
import { MAPPED_TYPE } from '../status/mapping.ts';

// A default added here changes the hash of every stored template, and so rolls out every deployment.

const stringMap = z.record(z.string(), z.string());

export const labelSelector = z
  .object({
    matchLabels: stringMap.optional(),
    matchExpressions: z
      .array(z.object({ key: z.string(), operator: z.string(), values: z.array(z.string()).optional() }))
      .optional(),
  })
  .meta({ 'x-kubernetes-map-type': 'atomic' });

const manifest = z.looseObject({}).meta({ 'x-kubernetes-embedded-resource': true }) as z.ZodType as z.ZodType<
  Unstructured,
  Unstructured
>;

/** @internal */
const phaseObject = z.object({
  object: manifest,
  collisionProtection: z
    .enum(['Prevent', 'IfNoController', 'None'])
    .optional()
    .describe(
      'Which existing objects may be adopted besides those of a previous revision. Prevent if unset.',
    ),
  conditionMappings: z
    .array(z.object({ sourceType: z.string(), destinationType: z.string().regex(MAPPED_TYPE) }))
    .optional()
    .describe('Conditions to copy from the object to its owner. A destination looks like example.com/Ready.'),
});

export const phaseObjects = z.array(phaseObject);

const probe = z.object({
  condition: z.object({ type: z.string(), status: z.string().default('True') }).optional(),
  fieldsEqual: z.object({ fieldA: z.string(), fieldB: z.string() }).optional(),
  cel: z.object({ rule: z.string(), message: z.string() }).optional(),
});

/** @internal */
const availabilityProbe = z.object({
  probes: z.array(probe),
  selector: z.object({
    kind: z.object({ group: z.string(), kind: z.string() }),
    selector: labelSelector.optional(),
  }),
});

const availabilityProbes = z
  .array(availabilityProbe)
  .optional()
  .describe('Tests that the objects of a phase must pass before the next phase starts.');

const externalObjects = phaseObjects.optional().describe('Objects to wait for and probe, but not to manage.');

const previous = z
  .array(z.object({ name: z.string() }))
  .optional()
  .describe('The sets whose objects may be adopted.');

/** @internal */
const phase = z.object({
  name: z.string(),
  class: z.string().optional().describe('Hands the phase to the controller of this class.'),
  objects: phaseObjects.optional(),
  externalObjects,
  slices: z.array(z.string()).optional().describe('Slices whose objects follow those listed here.'),
});

const templateSpec = z.object({
  phases: z.array(phase).optional(),
  availabilityProbes,
  successDelaySeconds: z.int32().optional().describe('How long Available must hold before Succeeded is set.'),
});

export const setSpec = templateSpec.extend({
  lifecycleState: z
    .enum(['Active', 'Paused', 'Archived'])
    .default('Active')
    .describe('Paused only observes. Archived removes the objects, for good.'),
  previous,
});

export const phaseSpec = z.object({
  paused: z.boolean().optional(),
  revision: z.int(),
  previous,
  availabilityProbes,
  objects: phaseObjects,
  externalObjects,
});

export const deploymentSpec = z.object({
  selector: labelSelector.describe("Finds the deployment's sets. It must match the template's labels."),
  template: z.object({
    metadata: z.object({
      name: z.string().optional(),
      namespace: z.string().optional(),
      labels: stringMap.optional(),
      annotations: stringMap.optional(),
      finalizers: z.array(z.string()).optional(),
    }),
    spec: templateSpec,
  }),
  revisionHistoryLimit: z.int32().default(10).describe('How many previous sets to keep.'),
});

/** @internal */
const reference = z.object({
  group: z.string(),
  kind: z.string(),
  name: z.string(),
  namespace: z.string().optional(),
});

const conditions = conditionsSchema().optional();
const PENDING = { default: { phase: 'Pending' } };

export const phaseStatus = z.object({ conditions, controllerOf: z.array(reference).optional() });

export const setStatus = phaseStatus
  .extend({
    phase: z.string().optional(),
    revision: z.int().optional(),
    remotePhases: z.array(z.object({ name: z.string(), uid: z.string() })).optional(),
  })
  .meta(PENDING);

export const deploymentStatus = z
  .object({
    conditions,
    phase: z.string().optional(),
    templateHash: z.string().optional(),
    collisionCount: z.int32().optional(),
    revision: z.int().optional(),
  })
  .meta(PENDING);

/** A manifest, with how to adopt it and which of its conditions to copy. */
export type PhaseObject = z.output<typeof phaseObject>;
/** Objects that are applied together and probed before the next phase starts. */
export type Phase = z.output<typeof phase>;
/** Probes, and the objects that they apply to. */
export type AvailabilityProbe = z.output<typeof availabilityProbe>;
/** An entry of `status.controllerOf`. */
export type ObjectReference = z.output<typeof reference>;
