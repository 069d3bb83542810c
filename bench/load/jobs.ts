import { applyAllAtOnce, applyWithKubectl, createManifest, removeInstalled } from './installs.ts';
import {
  createConfigMaps,
  createWidgets,
  editInBurst,
  editInTurn,
  startEditing,
  stopEditing,
} from './widgets.ts';

export const jobs = {
  createConfigMaps,
  createWidgets,
  editInBurst,
  editInTurn,
  startEditing,
  stopEditing,
  applyAllAtOnce,
  applyWithKubectl,
  createManifest,
  removeInstalled,
};

export type Jobs = typeof jobs;
