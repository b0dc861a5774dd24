// Power limits. The page only shows them: nothing that is served over TCP changes anything.
import type { FleetNode, Gpu, Power } from "../answers";
import { MeanChart, POWER } from "../chart/signals";
import { PlaceLink } from "../parts/events";
import { Badge, Faults, Loaded, Meter, Panel, Table } from "../parts/widgets";
import { useFleet, useRoute, useScene, useSnapshot } from "../scene";
import { linkTo } from "../view";
import { formatTime, isFault, modelOf, over, sum, watts } from "../words";

const MOST_NODES = 50;

function Limits({ gpus }: { gpus: Gpu[] }) {
  const { node } = useScene().view;
  const figure = (title: string, name: string, is = "") => ({
    title,
    is: `number ${is}`,
    cell: ({ metrics }: Gpu) => watts(metrics[name]),
  });
  const state = ({ metrics, state: own }: Gpu) => (
    <>
      {own !== "ok" && <Badge mood={isFault(own) ? "critical" : undefined}>{own}</Badge>}
      {(over(metrics.power_limit_watts, metrics.power_default_limit_watts) ?? 1) < 1 && (
        <Badge mood="warning">lowered</Badge>
      )}{" "}
      {metrics.clock_event_power_cap === 1 && <Badge>at its limit</Badge>}
    </>
  );
  return (
    <Table
      rows={gpus}
      empty="No card can be read now."
      columns={[
        { title: "Card", cell: ({ index }) => <PlaceLink node={node} gpu={index} /> },
        { title: "Model", is: "dim extra", cell: ({ name }) => modelOf(name) },
        figure("Draw", "power_watts"),
        {
          title: "",
          is: "wide",
          cell: ({ metrics }) => (
            <Meter bars={[["orange", over(metrics.power_watts, metrics.power_limit_watts)]]} />
          ),
        },
        figure("Limit", "power_limit_watts"),
        figure("Default", "power_default_limit_watts", "extra"),
        figure("Least", "power_min_limit_watts", "extra"),
        figure("Most", "power_max_limit_watts", "extra"),
        { title: "", is: "extra", cell: state },
      ]}
    />
  );
}

function Changes({ changes, profiles, failure }: Power) {
  return (
    <div class="halves">
      <Panel title="Changes">
        <Table
          rows={changes}
          empty="No limit has been changed through gpuwhy."
          columns={[
            { title: "Time", is: "dim", cell: ({ time }) => formatTime(time) },
            { title: "Card", cell: ({ gpu }) => <PlaceLink gpu={gpu} /> },
            { title: "Limit", cell: (change) => `${watts(change.from_watts)} → ${watts(change.to_watts)}` },
            { title: "By", is: "wide", cell: ({ user, reason }) => `${user}: ${reason}` },
          ]}
        />
      </Panel>
      <Panel title="Profiles">
        <Faults of={{ error: failure ?? undefined }} />
        <Table
          rows={profiles}
          empty="The settings have no profiles."
          columns={[
            { title: "Name", cell: ({ name }) => name },
            { title: "Schedule", is: "wide", cell: ({ schedule }) => schedule },
            { title: "", cell: ({ due }) => due && <Badge mood="good">due</Badge> },
          ]}
        />
      </Panel>
    </div>
  );
}

function NodeDraws() {
  const { view } = useScene();
  const fleet = useFleet();
  const drawOf = ({ gpus }: FleetNode) => sum(gpus.map((gpu) => gpu.power_watts));
  const nodes = [...(fleet.value?.nodes ?? [])].sort((a, b) => (drawOf(b) ?? 0) - (drawOf(a) ?? 0));
  const most = nodes[0] && drawOf(nodes[0]);
  return (
    <Panel
      title="Nodes that draw most"
      note={fleet.value && `${watts(fleet.value.totals.power_watts)} in all; choose one for its limits`}
    >
      <Loaded of={fleet}>
        {() => (
          <Table
            rows={nodes.slice(0, MOST_NODES)}
            empty="The store has no nodes."
            columns={[
              {
                title: "Node",
                cell: ({ name }) => (
                  <a class="name clip" href={linkTo({ ...view, node: name })}>
                    {name}
                  </a>
                ),
              },
              { title: "Draw", is: "number", cell: (node) => watts(drawOf(node)) },
              {
                title: "",
                is: "wide",
                cell: (node) => <Meter bars={[["orange", over(drawOf(node), most)]]} />,
              },
            ]}
          />
        )}
      </Loaded>
    </Panel>
  );
}

export function PowerPage() {
  const { view, live } = useScene();
  const snapshot = useSnapshot();
  const power = useRoute<Power>(live.fleet ? undefined : "power");
  const draw = sum(snapshot.value?.gpus.map(({ metrics }) => metrics.power_watts) ?? []);
  return (
    <>
      {live.fleet && !view.node ? (
        <NodeDraws />
      ) : (
        <Panel title="Power limits" note={`${watts(draw)} now. Read only: gpuwhy power set changes them`}>
          <Loaded of={snapshot}>{({ gpus }) => <Limits gpus={gpus} />}</Loaded>
        </Panel>
      )}
      <Panel title="Over time" note="drag to zoom">
        <MeanChart title="Mean of all cards" subject={{ node: view.node }} plans={POWER} />
      </Panel>
      {!live.fleet && <Loaded of={power}>{(answer) => <Changes {...answer} />}</Loaded>}
    </>
  );
}
