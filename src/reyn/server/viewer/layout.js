// Places a graph in rows, from the top down. An edge that skips a row or goes back runs in a lane at the side, so
// no edge crosses a node.

export const NODE = { width: 148, height: 40 };
const GAP = { x: 22, y: 34 };
const MARGIN = 16;
const LANE = 14;
const ALL_LANES = 280;

/**
 * `targets` maps each node to those that follow it. Its first node gets the top row, and its last the bottom one.
 * Gives the centre of each node, and the outline of each edge as an SVG path.
 */
export function layOut(targets) {
  const rows = rowsOf(targets);
  const nodes = new Map();
  const pitch = NODE.width + GAP.x;
  rows.forEach((row, level) => {
    row.forEach((name, index) => {
      const x = (index - (row.length - 1) / 2) * pitch;
      const y = MARGIN + NODE.height / 2 + level * (NODE.height + GAP.y);
      nodes.set(name, { level, x, y, isOutermost: { "-1": index === 0, 1: index === row.length - 1 } });
    });
  });
  const edges = [...targets].flatMap(([from, names]) =>
    names.map((to) => ({ from, to, start: nodes.get(from), end: nodes.get(to) })),
  );
  const half = (Math.max(...rows.map((row) => row.length)) * pitch - GAP.x) / 2;
  const left = routeInLanes(
    edges.filter(({ start, end }) => end.level > start.level + 1),
    -1,
    half,
  );
  const right = routeInLanes(
    edges.filter(({ start, end }) => end.level < start.level),
    1,
    half,
  );
  for (const edge of edges) edge.path ??= edge.from === edge.to ? loop(edge.start) : curve(edge.start, edge.end);
  const reach = half + Math.max(left, right, GAP.x) + MARGIN;
  const height = rows.length * (NODE.height + GAP.y) - GAP.y + 2 * MARGIN;
  return { nodes, edges, left: -reach, width: 2 * reach, height };
}

/** Each node lies one row under the lowest that leads to it, with the edges that close a cycle left out. */
function rowsOf(targets) {
  const order = topologicalOrder(targets);
  const position = new Map(order.map((name, index) => [name, index]));
  const levels = new Map(order.map((name, index) => [name, index ? 1 : 0]));
  const parents = new Map(order.map((name) => [name, []]));
  for (const name of order) {
    for (const next of targets.get(name).filter((it) => position.get(it) > position.get(name))) {
      levels.set(next, Math.max(levels.get(next), levels.get(name) + 1));
      parents.get(next).push(name);
    }
  }
  const last = [...targets.keys()].at(-1);
  const rows = [];
  for (const name of targets.keys()) if (name !== last) (rows[levels.get(name)] ??= []).push(name);

  // A node goes under the middle of its parents, which spares most crossings.
  const columns = new Map();
  const middle = (name) => parents.get(name).reduce((sum, it, _, all) => sum + columns.get(it) / all.length, 0);
  for (const row of rows) {
    row.sort((one, other) => middle(one) - middle(other));
    row.forEach((name, index) => columns.set(name, index - (row.length - 1) / 2));
  }
  return [...rows, [last]];
}

function topologicalOrder(targets) {
  const [seen, finished] = [new Set(), []];
  const walk = (name) => {
    if (seen.has(name)) return;
    seen.add(name);
    targets.get(name).forEach(walk);
    finished.push(name);
  };
  const [first, ...rest] = targets.keys();
  walk(first);
  finished.pop();
  rest.forEach(walk);
  return [first, ...finished.reverse()];
}

/** Edges with one target share a lane, and so do those that never meet. Gives the width of all the lanes. */
function routeInLanes(edges, side, half) {
  const bundles = [...Map.groupBy(edges, (edge) => edge.to).values()].map((bundle) => {
    const levels = bundle.flatMap(({ start, end }) => [start.level, end.level]);
    return { bundle, top: Math.min(...levels), bottom: Math.max(...levels) };
  });
  const lanes = [];
  for (const it of bundles.sort((one, other) => one.bottom - one.top - (other.bottom - other.top))) {
    const free = lanes.find((lane) => lane.every(({ top, bottom }) => bottom < it.top || top > it.bottom));
    if (free) free.push(it);
    else lanes.push([it]);
  }
  const spacing = Math.min(LANE, ALL_LANES / lanes.length);
  lanes.forEach((lane, index) => {
    const x = side * (half + GAP.x + (index + 1) * spacing);
    for (const edge of lane.flatMap(({ bundle }) => bundle)) {
      const [out, into] = [toLane(edge.start, side, x, 1), toLane(edge.end, side, x, -1)];
      edge.path = rounded([...out, ...into.reverse()]);
    }
  });
  return GAP.x + lanes.length * spacing;
}

/** From a node's side if nothing is in the way, or else by the gap under (1) or over (-1) its row. */
function toLane({ x, y, isOutermost }, side, lane, vertical) {
  if (isOutermost[side]) return [x + (side * NODE.width) / 2, lane].map((at) => [at, y + vertical * 12]);
  const [column, border] = [x + (side * NODE.width) / 4, y + (vertical * NODE.height) / 2];
  const gap = border + vertical * GAP.y * 0.4;
  return [
    [column, border],
    [column, gap],
    [lane, gap],
  ];
}

function rounded(points) {
  const towards = ([x, y], [toX, toY]) => {
    const share = Math.min(0.5, 8 / (Math.hypot(toX - x, toY - y) || 1));
    return [x + (toX - x) * share, y + (toY - y) * share];
  };
  const corner = (point, index) => `L${towards(point, points[index])}Q${point} ${towards(point, points[index + 2])}`;
  return `M${points[0]}${points.slice(1, -1).map(corner).join("")}L${points.at(-1)}`;
}

function curve(start, end) {
  const lean = Math.sign(end.x - start.x) * 18;
  const [x, y, toX, toY] = [start.x + lean, start.y + NODE.height / 2, end.x - lean, end.y - NODE.height / 2];
  return `M${x},${y}C${x},${y + 20} ${toX},${toY - 26} ${toX},${toY - 6}V${toY}`;
}

const loop = ({ x, y }) => `M${x + NODE.width / 2},${y + 6}h9a6,6 0 0 0 0,-12h-9`;
