import type { Predicate } from '../formats/routes.ts';

/** The spec changed. For a kind with no generation, such as ConfigMap, any change counts. */
export const generationChanged: Predicate = 'generation';
export const labelsChanged: Predicate = 'labels';
export const annotationsChanged: Predicate = 'annotations';
export const ownerReferencesChanged: Predicate = 'ownerReferences';
export const finalizersChanged: Predicate = 'finalizers';
/** Every change, the status included. */
export const anyChange: Predicate = 'any';
/** Filters nothing: it makes the forwarder log each event on this route with its verdict. */
export const debugPredicate: Predicate = 'debug';
