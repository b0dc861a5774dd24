import type { Events, Happening } from "../answers";
import type { Loading } from "../scene";
import { useScene } from "../scene";
import { linkTo, upTo } from "../view";
import { describeRange, formatTime, isFault, plain } from "../words";
import type { Mood } from "./widgets";
import { Badge, Loaded, Panel, Table } from "./widgets";

export const MOST_EVENTS = 200;

/** None for an event that tells of no trouble. */
export function moodOf({ kind, details: { severity, to = "" } }: Happening): Mood | undefined {
  if (kind === "gpu_state") return isFault(to) ? "critical" : undefined;
  if (kind === "health_raised" || kind === "alert_firing")
    return severity === "critical" || severity === "warning" ? severity : undefined;
  return kind === "xid" || kind === "config_refused" ? "warning" : undefined;
}

interface Place {
  node?: string;
  gpu: number | null;
}
export const placeName = ({ node, gpu }: Place) =>
  [node, gpu !== null && `GPU ${gpu}`].filter(Boolean).join(" ");

export function PlaceLink({ node, gpu }: Place) {
  const { view } = useScene();
  const target = { ...upTo(view), tab: "overview" as const, node, gpu: gpu?.toString() };
  const name = placeName({ node, gpu });
  return name ? (
    <a class="name clip" href={linkTo(target)}>
      {name}
    </a>
  ) : null;
}

export function EventPanel({ of }: { of: Loading<Events> }) {
  const { view } = useScene();
  const note = of.value?.next ? `the newest of the ${describeRange(view)}` : describeRange(view);
  return (
    <Panel title="Events" note={note}>
      <Loaded of={of}>
        {({ events }) => (
          <div class="limited" tabIndex={0}>
            <Table
              rows={events}
              empty="Nothing happened in this time."
              columns={[
                { title: "Time", is: "dim", cell: ({ time }) => formatTime(time) },
                !view.gpu && { title: "Where", cell: (event) => <PlaceLink {...event} /> },
                {
                  title: "Kind",
                  is: "extra",
                  cell: (event) => <Badge mood={moodOf(event)}>{plain(event.kind)}</Badge>,
                },
                { title: "What", is: "wide prose", cell: ({ message }) => message },
              ]}
            />
          </div>
        )}
      </Loaded>
    </Panel>
  );
}
