// Verdicts and events along the time axis.
import type { Happening, History, Judged, Verdicts } from "../answers";
import { asListEntry } from "../api";
import { moodOf } from "../parts/events";
import { Chip, widthOf } from "../parts/widgets";
import type { Loading } from "../scene";
import { useRoute, useScene } from "../scene";
import type { Span } from "../view";
import { linkTo } from "../view";
import { formatTime, hueOf, verdictLabel } from "../words";
import { placeIn } from "./axis";
import { pointAt } from "./lines";
import { useFrame } from "./time_frame";

export interface Phase extends Span {
  kind: string;
}

export interface Strip {
  node?: string;
  gpu: number;
  phases: Phase[];
  /** Over the whole range. A fleet's store does not give it. */
  judged?: Judged;
}

/** Which cards. A fleet's server goes by all three, and an agent by `gpu`, which is a list. */
export interface Subject {
  node?: string;
  gpu?: string;
  workload?: string;
}

export function useSubjectQuery({ node, gpu, workload }: Subject): Subject {
  return useScene().live.fleet ? { node: asListEntry(node), gpu, workload: asListEntry(workload) } : { gpu };
}

function stripsOf({ start, step_seconds: seconds, verdicts = [] }: History): Strip[] {
  const step = 1000 * (seconds ?? 0);
  return verdicts.map(({ node, gpu, kinds }) => {
    const phases: Phase[] = [];
    kinds.forEach((kind, at) => {
      const from = Date.parse(start ?? "") + at * step;
      const last = phases.at(-1);
      if (last && kind && kind === kinds[at - 1]) last.to = from + step;
      else if (kind) phases.push({ from, to: from + step, kind });
    });
    return { node, gpu, phases };
  });
}

export function usePhases(subject: Subject): Loading<Strip[]> {
  const { fleet } = useScene().live;
  const query = useSubjectQuery(subject);
  const asking = { ranged: true, everyMs: subject.gpu ? 2000 : 10_000 };
  const stored = useRoute<History>(fleet && "history", { ...query, metrics: "verdict" }, asking);
  const own = useRoute<Verdicts>(fleet ? undefined : "verdicts", { ...query }, asking);
  if (fleet) return { ...stored, value: stored.value && stripsOf(stored.value) };
  const value = own.value?.gpus.map((card) => ({
    gpu: card.index,
    judged: card,
    phases: card.phases.map(({ start, end, kind }) => ({
      from: Date.parse(start),
      to: Date.parse(end),
      kind,
    })),
  }));
  return { ...own, value };
}

/** Time without readings shows the hatching beneath. */
export function Phases({ phases }: { phases: Phase[] }) {
  const { span } = useScene();
  return (
    <div class="phases">
      {phases.map(({ from, to, kind }) => (
        <i
          class={hueOf(kind)}
          title={`${verdictLabel(kind)}, ${formatTime(from)} to ${formatTime(to)}`}
          style={{ left: widthOf(placeIn(span, from)), right: widthOf(1 - placeIn(span, to)) }}
        />
      ))}
    </div>
  );
}

export function VerdictStrips({ strips }: { strips: Strip[] }) {
  const { view, live } = useScene();
  const { cursorMs } = useFrame();
  const phases = strips.flatMap((strip) =>
    cursorMs === undefined ? strip.phases : (pointAt(strip.phases, cursorMs) ?? []),
  );
  const kinds = [...new Set(phases.map(({ kind }) => kind))];
  // Those of a large job would push its charts off the screen.
  const size = strips.length > 16 ? "thin" : strips.length === 1 ? "alone" : "";
  const manyNodes = strips.some(({ node }) => node !== strips[0]?.node);
  return (
    <figure class="chart" aria-label="Verdict">
      <figcaption class="lane">
        <h3>Verdict</h3>
        {kinds.map((kind) => (
          <Chip kind={kind} />
        ))}
        {kinds.length === 0 && <span class="dim">no readings</span>}
      </figcaption>
      {strips.map(({ node = live.snapshot?.host.name ?? undefined, gpu, phases: own }, at) => (
        <>
          {manyNodes && node !== strips[at - 1]?.node && <small class="lane dim clip node">{node}</small>}
          <div class={`strip lane ${size}`}>
            {!view.gpu && size !== "thin" && (
              <a href={linkTo({ ...view, node, gpu: String(gpu) })}>GPU {gpu}</a>
            )}
            <Phases phases={own} />
          </div>
        </>
      ))}
    </figure>
  );
}

export function EventMarks({ events }: { events: Happening[] }) {
  const { span } = useScene();
  const { cursorMs } = useFrame();
  const distance = ({ time }: Happening) => Math.abs(Date.parse(time) - (cursorMs ?? Infinity));
  const [near] = events
    .filter((event) => distance(event) < (span.to - span.from) / 100)
    .sort((a, b) => distance(a) - distance(b));
  return (
    <figure class="chart" aria-label="Events in time">
      <figcaption class="lane single">
        <h3>Events</h3>
        <bdi class="dim clip">{near?.message ?? (events.length === 0 && "None in this time.")}</bdi>
      </figcaption>
      {events.length > 0 && (
        <div class="marks lane">
          {events.map((event) => (
            <i
              class={moodOf(event) ? "fault" : "grey"}
              style={{ left: widthOf(placeIn(span, Date.parse(event.time))) }}
            />
          ))}
        </div>
      )}
    </figure>
  );
}
