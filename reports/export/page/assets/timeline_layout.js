// From the timeline's columns to rows on the screen.

const LEVEL_HEIGHT = 18, HEADING_HEIGHT = 24, COUNTER_HEIGHT = 36, TRACK_GAP = 4;
const FOLDED_LEVELS = { stream: 8, ranges: 4, operators: 2, calls: 1 };
const MOST_LEVELS = 64;

// Each bar takes the first level that is free, so that nested and overlapping ones all show.
function unpackTracks({ tracks, bars, styles }) {
  const unpacked = tracks.map((track) => ({ ...track, levels: [], reach: [], isFolded: true }));
  // The golden angle keeps the hues of neighbours apart.
  const looks = styles.map(([name, kind], at) => ({ name, kind, hue: (at * 137.5) % 360 }));
  let start = 0;
  bars.track.forEach((number, at) => {
    start += bars.step_ns[at];
    const { levels, reach } = unpacked[number], length = bars.length_ns[at];
    let level = reach.findIndex((end) => end <= start);
    if (level < 0) level = Math.min(reach.length, MOST_LEVELS - 1);
    reach[level] = Math.max(reach[level] ?? 0, start + length);
    (levels[level] ??= []).push({
      start, end: start + length, reach: reach[level], events: bars.events[at],
      sum: length - bars.empty_ns[at], look: looks[bars.style[at]],
    });
  });
  return unpacked;
}

function unpackCounter({ starts, ends, means, ...counter }) {
  const points = starts.map((start, at) => {
    const end = ends[at] > start ? ends[at] : starts[at + 1] ?? start;
    return { start, end, reach: end, value: means[at] };
  });
  const isShare = ["%", "percent"].includes(counter.unit);
  const low = Math.min(0, ...means), high = Math.max(isShare ? 100 : 0, ...means);
  return { ...counter, points, low, high: high > low ? high : low + 1 };
}

// Tracks under their headings, with a GPU's counters after its streams.
function layOut(tracks) {
  const rows = [];
  let top = 0;
  for (const [owner, members] of Map.groupBy(tracks, (track) => track.owner)) {
    rows.push({ heading: owner, top, height: HEADING_HEIGHT });
    top += HEADING_HEIGHT;
    for (const track of members) {
      const levels = track.levels?.slice(0, track.isFolded ? FOLDED_LEVELS[track.kind] : undefined);
      const height = (levels ? levels.length * LEVEL_HEIGHT : COUNTER_HEIGHT) + TRACK_GAP;
      const canFold = track.levels?.length > FOLDED_LEVELS[track.kind];
      rows.push({ track, levels, canFold, top, height });
      top += height;
    }
  }
  return rows;
}

// The bars of one level, or a counter's points, that touch a stretch of time.
function* within(items, from, to) {
  let low = 0, high = items.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (items[middle].reach < from) low = middle + 1;
    else high = middle;
  }
  for (let at = low; at < items.length && items[at].start <= to; at++) yield items[at];
}
