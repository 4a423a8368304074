// The calls of one group on one stream are one operation, so that its sends and receives go on side by side.

import { FILL_IT_FIRST } from '../../executor/errors.ts';
import type { Work } from '../graphs/graph.ts';
import type { Allocation } from '../memory/allocation.ts';
import { inCurrentLife } from '../memory/graph-memory.ts';
import { type Touch, touchAt } from '../races/activity.ts';
import { uninitialized } from '../races/findings.ts';
import type { Progress, Report, Task } from '../scheduling/operation.ts';
import type { Rendezvous } from '../scheduling/rendezvous.ts';
import type { State } from '../state/state.ts';
import { firstUnwritten, markWritten } from './exchange.ts';
import { Meeting, type Part } from './meeting.ts';
import { describeRequest, type Range, type Request } from './request.ts';

const isOpen = ({ meeting, request }: Part): boolean => !meeting.isOver && !request.comm.end;

/** What some calls ask of their stream. */
export function collectiveWork(state: State, requests: readonly Request[]): Work {
  const renewed = (request: Request) => ({
    ...request,
    reads: inCurrentLife(request.reads),
    writes: inCurrentLife(request.writes),
  });
  return {
    kind: 'collective',
    by: (requests[0] as Request).by,
    describeSize: () => requests.map(describeRequest).join(', '),
    tasks: () => [taskOf(state, requests.map(renewed))],
  };
}

function taskOf(state: State, requests: readonly Request[]): Task {
  // Only a graph can outlive a communicator.
  const stale = requests.find(({ comm }) => comm.end);
  if (stale) {
    const message = `A graph has ${describeRequest(stale)} of rank ${stale.comm.rank}, which ${stale.comm.fate()}.`;
    return { start: (_, report) => void report('CU_SIM_USE_AFTER_FREE', message) };
  }
  const touches = requests.flatMap(({ reads, writes }) => [...touchOf(reads, 'read'), ...touchOf(writes, 'write')]);
  const allocations = touches.map(({ allocation }) => allocation as Allocation);
  const name = [...new Set(requests.map(({ kind }) => kind))].join(', ');
  const details = { bytes: requests.reduce((sum, { shareBytes }) => sum + shareBytes, 0) };
  let parts: Part[] = [];
  return {
    activity: { kind: 'collective', name, by: (requests[0] as Request).by, details, allocations, touches },
    onQueued(operation) {
      parts = requests.map((request) => Meeting.seat(request, operation));
    },
    start(startNs, report, point) {
      const gone = allocations.find((allocation) => allocation.isFreedBefore(point));
      if (gone && state.settings.checks) report('CU_SIM_USE_AFTER_FREE', `${name} used ${gone}.`);
      if (gone) touches.length = 0;
      for (const part of parts) {
        if (state.settings.checks && isOpen(part)) checkWritten(part.request, report);
        part.meeting.arrive(part, startNs, state);
      }
      return progressOf(parts, startNs, report);
    },
  };
}

function progressOf(parts: readonly Part[], startNs: number, report: Report): Progress {
  const open = (): Meeting[] => parts.filter(isOpen).map(({ meeting }) => meeting);
  const rendezvous: Rendezvous = {
    missingOperation: () => open().flatMap((meeting) => meeting.missingOperation() ?? [])[0],
    isDeserted: () => open().some((meeting) => meeting.leaver()),
    hasLostRank: () => open().some((meeting) => meeting.lostRank()),
    describe: () => open().flatMap((meeting) => [`Of ${meeting.name}:`, ...meeting.describeRanks()]),
    fail(code, lines) {
      for (const meeting of open()) meeting.fail(code, lines);
    },
  };
  return {
    instructions: 0,
    get elapsedNs() {
      return parts.reduce((latest, { meeting }) => Math.max(latest, meeting.timeNs), startNs) - startNs;
    },
    get rendezvous() {
      return parts.some(isOpen) ? rendezvous : undefined;
    },
    run() {
      if (parts.some(isOpen)) return false;
      for (const part of parts) {
        const { comm, writes } = part.request;
        const { finding, isOver } = part.meeting;
        comm.parts.delete(part);
        if (finding && comm.end?.how !== 'aborted') report(finding.code, finding.message);
        // What was not delivered is no second bug.
        if (writes && (finding || !isOver)) markWritten(writes);
      }
      return true;
    },
  };
}

/** A reduction uses its values. The rest only carry them, with their state, as a copy does. */
function checkWritten(request: Request, report: Report): void {
  const { op, reads, comm, by } = request;
  const offset = op !== undefined && reads ? firstUnwritten(reads) : undefined;
  if (offset === undefined) return;
  report(
    uninitialized,
    `Rank ${comm.rank}'s ${describeRequest(request)}, called on ${by}, read memory that nothing had written, ` +
      `at offset ${offset} of ${reads?.allocation}.\n${FILL_IT_FIRST}`,
  );
}

function touchOf(range: Range | undefined, kind: 'read' | 'write'): Touch[] {
  return range ? [touchAt(range.allocation, range.address, range.byteCount, kind)] : [];
}
