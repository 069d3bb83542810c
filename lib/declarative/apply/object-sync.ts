import type { KubeObject } from '../../kube/objects.ts';
import { type Readiness, readinessOf } from '../../kube/readiness.ts';
import type { OwnerMark } from '../ownership/marks.ts';
import type { Sighting } from '../plan/survey.ts';
import type { Run } from '../run.ts';
import type { Desired } from '../source/render.ts';
import { describeEntry } from '../state/inventory.ts';
import { type Applying, applyAsGuest, applyAsOwner, describeRival, replace } from './apply.ts';
import type { ExpiringJobs } from './jobs.ts';
import { contentDigest, type Ledger, type Receipt, sealOf } from './ledger.ts';
import { listOf } from './rejection.ts';
import { nextRepairAt, ongoing, reportedUntil, type Streak } from './repairs.ts';

export interface Outcome {
  /** `contested`: someone else wants other values. `deferred`: the run had no time left for it. */
  state: Readiness['state'] | 'contested' | 'rejected' | 'deferred';
  cause?: string;
  /** When to look again though no event comes. */
  recheckSeconds?: number;
}

/** What an object needs: nothing, which gives its outcome at once, or a write. */
export type Need = Outcome | (() => Promise<Outcome>);

interface Placed {
  desired: Desired;
  digest: string;
  /** Its first owner, if that is another. */
  host: OwnerMark | undefined;
}

const TERMINATING: Outcome = {
  state: 'progressing',
  cause: 'it is being deleted, and will be created again',
};

/** Brings single objects into line, and keeps their receipts. */
export class ObjectSync {
  readonly #run: Run;
  readonly #applying: Applying;
  readonly #ledger: Ledger;
  readonly #jobs: ExpiringJobs;

  constructor(run: Run, applying: Applying, ledger: Ledger, jobs: ExpiringJobs) {
    this.#run = run;
    this.#applying = applying;
    this.#ledger = ledger;
    this.#jobs = jobs;
  }

  async assess(desired: Desired, sighting: Sighting | undefined): Promise<Need> {
    const live = sighting?.live;
    if (!live || live.metadata.deletionTimestamp) {
      const end = await this.#jobs.explainAbsence(desired);
      if (end) return end === 'undecided' ? { state: 'ready', recheckSeconds: 2 } : end;
      if (live) return TERMINATING;
    }
    const { sharing } = this.#applying;
    const host = live && (await sharing.hostOf(live));
    const placed = { desired, host, digest: contentDigest(desired.object) };
    const receipt = this.#ledger.receipts.get(desired.id);
    const isSameRole = Boolean(receipt?.isGuest) === Boolean(host);
    if (receipt?.digest !== placed.digest || !isSameRole) return () => this.#write(placed, live);

    if (receipt.conflict) {
      const isUnchanged = receipt.version === live?.metadata.resourceVersion;
      return isUnchanged ? this.#outcomeOf(receipt) : () => this.#write(placed, live);
    }
    const isIntact =
      live && receipt.seal === sealOf(live, this.#managerOf(placed)) && (host || sharing.isOwnerOf(live));
    if (!isIntact) return this.#repair(placed, live, receipt);
    const streak = ongoing(
      receipt.streak && { ...receipt.streak, isHeld: undefined },
      this.#run.context.now(),
    );
    return sighting?.isWhole
      ? this.#record(placed, live, streak)
      : this.#keep(desired, { ...receipt, streak });
  }

  async #repair(placed: Placed, live: KubeObject | undefined, receipt: Receipt): Promise<Need> {
    const { now, count, log, target } = this.#run.context;
    const { desired } = placed;
    const streak = ongoing(receipt.streak, now());
    const drift = live ? 'edited' : 'deleted';
    const dueAt = nextRepairAt(streak, drift);
    if (streak && dueAt && now() < dueAt) {
      const rival =
        (streak.isHeld && streak.rival) ||
        (await describeRival(desired, live, target, this.#managerOf(placed)));
      this.#ledger.receipts.set(desired.id, { ...receipt, streak: { ...streak, rival, isHeld: true } });
      return { state: 'contested', cause: rival, recheckSeconds: (dueAt - now()) / 1000 };
    }
    return async () => {
      // A rival that is slower than the first holds must be named too.
      const rival = dueAt
        ? (streak?.rival ?? (await describeRival(desired, live, target, this.#managerOf(placed))))
        : undefined;
      log.info('repairing drift', { object: describeEntry(desired.entry), drift });
      count('DriftRepairs');
      return this.#write(placed, live, { count: (streak?.count ?? 0) + 1, at: now(), rival });
    };
  }

  async #write(placed: Placed, live: KubeObject | undefined, streak?: Streak): Promise<Outcome> {
    const { desired, digest, host } = placed;
    const { sharing } = this.#applying;
    if (live && host) {
      const signed = await sharing.join(desired.kind, live);
      const result = await applyAsGuest(desired, { live, host }, this.#applying);
      if (typeof result !== 'string') return this.#record(placed, result, streak);
      const version = signed.metadata.resourceVersion ?? '';
      const readiness: Readiness = { state: 'progressing' };
      return this.#keep(desired, { digest, seal: '', version, readiness, isGuest: true, conflict: result });
    }

    let applied = await applyAsOwner(desired, this.#applying);
    if (Array.isArray(applied)) {
      const message = `replacing ${describeEntry(desired.entry)} to change ${listOf(applied)}`;
      this.#run.reporter.event('Normal', 'Replace', message);
      const created = await replace(desired, this.#applying);
      if (!created) return TERMINATING;
      applied = created;
    }
    await sharing.leave(desired.kind, applied);
    return this.#record(placed, applied, streak);
  }

  #record(placed: Placed, live: KubeObject, streak: Streak | undefined): Outcome {
    const { desired, digest, host } = placed;
    this.#jobs.observe(desired, live);
    return this.#keep(desired, {
      digest,
      seal: sealOf(live, this.#managerOf(placed)),
      version: live.metadata.resourceVersion ?? '',
      readiness: readinessOf(live),
      isGuest: host && true,
      streak,
    });
  }

  #keep({ id }: Desired, receipt: Receipt): Outcome {
    this.#ledger.receipts.set(id, receipt);
    return this.#outcomeOf(receipt);
  }

  #outcomeOf({ readiness, conflict, streak, isGuest }: Receipt): Outcome {
    const { context, settings } = this.#run;
    const { busySeconds, settledSeconds } = settings.intervals;
    // An object's events go to its first owner only.
    if (conflict) return { state: 'contested', cause: conflict, recheckSeconds: settledSeconds };
    const truceSeconds = (reportedUntil(streak) - context.now()) / 1000;
    if (truceSeconds > 0) return { state: 'contested', cause: streak?.rival, recheckSeconds: truceSeconds };
    if (!isGuest) return readiness;
    return { ...readiness, recheckSeconds: readiness.state === 'progressing' ? busySeconds : settledSeconds };
  }

  #managerOf({ host }: Placed): string {
    return host ? this.#applying.sharing.guestName : this.#applying.fieldManager;
  }
}
