// Start the page. The tables work at once; the timeline and the charts follow their data.

async function unpack(id) {
  const bytes = Uint8Array.from(atob(document.getElementById(id).textContent), (c) => c.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
}

function onThemeChange(act) {
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", act);
  document.getElementById("theme").addEventListener("click", act);
}

async function start() {
  document.documentElement.classList.add("scripted");
  document.getElementById("theme").addEventListener("click", () => {
    document.documentElement.dataset.theme = isDark() ? "light" : "dark";
  });
  setUpTables();
  const data = JSON.parse(await unpack("data"));
  if (data.timeline) {
    const timeline = new Timeline(document.getElementById("timeline"), data.timeline);
    onThemeChange(() => timeline.restyle());
  }
  if (data.charts.length) {
    document.head.append(element("script", await unpack("plotly")));
    onThemeChange(() => drawCharts(data.charts));
    await drawCharts(data.charts);
  }
  document.body.dataset.ready = "yes";
}

start();
