// Draws the report that page.h describes. Strings reach the page only as text nodes or on a canvas.
/* global Chart, dagre */
'use strict';

const kLongestLabel = 36;
const kColours = 7;  // In page.html.

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}
const html = (tag, attributes, ...children) => build(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
    build(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);

const themed = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();
const shortened = (text) => text.length > kLongestLabel ? `${text.slice(0, kLongestLabel - 1)}…` : text;
const number = (value) => value.toLocaleString('en', {maximumSignificantDigits: 4});

function drawTable({rows: [heading, ...rows], text_columns: textColumns}) {
  if (!heading) return [];
  const line = (tag, cells) => html(
      'tr', {},
      ...cells.map(
          (cell, column) => html(tag, column < textColumns ? {class: 'text', title: cell} : {}, cell)));
  const lines = rows.map((row) => line('td', row));
  const table = html('div', {class: 'scrolls'}, html('table', {}, line('th', heading), ...lines));
  if (rows.length <= 15) return [table];
  const filter = html('input', {'type': 'search', 'placeholder': 'Filter', 'aria-label': 'Filter the rows'});
  filter.oninput = () => rows.forEach((row, at) => {
    lines[at].hidden = !row.join(' ').toLowerCase().includes(filter.value.toLowerCase());
  });
  return [filter, table];
}

// Ticks fall on whole minutes, hours or days.
function timeTicks(series) {
  const times = series.flatMap(({x}) => x);
  const span = Math.max(...times) - Math.min(...times);
  const steps = [1, 10, 60, 300, 900, 3600, 3 * 3600, 12 * 3600, 86400, 7 * 86400].map((s) => 1000 * s);
  const stepSize = steps.find((step) => span / step <= 7);
  const [from, to] = stepSize < 60e3 ? [11, 19] :
      span < 86400e3                 ? [11, 16] :
                                       [5, stepSize < 86400e3 ? 16 : 10];
  return {stepSize, callback: (time) => new Date(time).toISOString().replace('T', ' ').slice(from, to)};
}

function scaleOf({label, scale, max}, series) {
  const ticks = {
    linear: {callback: number},
    logarithmic: {
      callback: (value) => /^[125]e/.test(Number(value.toPrecision(3)).toExponential()) ? number(value) : null
    },
    time: scale === 'time' && timeTicks(series),
  }[scale];
  return {
    type: scale === 'time' ? 'linear' : scale,
    max: max > 0 ? max : undefined,
    title: {display: label !== '', text: label},
    ticks: {maxRotation: 0, autoSkipPadding: 12, includeBounds: false, ...ticks},
  };
}

function datasetOf({name, style, colour, x, y}) {
  const paint = themed(colour < 0 ? 'faint' : `colour${colour % kColours}`);
  const lone = (at) => y[at] !== null && typeof y[at - 1] !== 'number' && typeof y[at + 1] !== 'number';
  return {
    label: shortened(name),
    data: style === 'bars' ? y : x.map((at, i) => ({x: at, y: y[i]})),
    showLine: style !== 'points',
    pointRadius: ({dataIndex}) => style === 'points' ? 3.5 :
        style === 'path' || lone(dataIndex)          ? 1.8 :
                                                       0,
    borderDash: style === 'dashed' ? [5, 4] : [],
    borderWidth: style === 'bars' ? 0 : 1.7,
    borderColor: paint,
    backgroundColor: style === 'dashed' ? 'transparent' : paint,
  };
}

// A dot for points, and a stroke for a line.
function legendOf(series) {
  const restyled = (label, at) => ({
    ...label,
    pointStyle: series[at].style === 'points' ? 'circle' : 'line',
    lineDash: series[at].style === 'dashed' ? [3, 2] : [],
    lineWidth: series[at].style === 'points' ? 0 : 2,
  });
  const generateLabels = (chart) => Chart.defaults.plugins.legend.labels.generateLabels(chart).map(restyled);
  return {display: series.length > 1, labels: {usePointStyle: true, boxHeight: 8, generateLabels}};
}

function drawChart({title, x, y, series, bars}) {
  const canvas = html('canvas', {'role': 'img', 'aria-label': title});
  const hasBars = bars.length > 0;
  const names = {ticks: {autoSkip: false}, grid: {display: false}};
  const pointText = ({dataset, raw}) => `${dataset.label}: ${number(raw.y)} at ${
      x.scale === 'time' ? new Date(raw.x).toISOString() : number(raw.x)}`;
  const settings = {
    type: hasBars ? 'bar' : 'scatter',
    data: {labels: bars.map(shortened), datasets: series.map(datasetOf)},
    options: {
      indexAxis: hasBars ? 'y' : 'x',
      animation: false,
      maintainAspectRatio: false,
      interaction: {mode: 'nearest', intersect: hasBars},
      scales: {x: scaleOf(x, series), y: hasBars ? names : scaleOf(y, series)},
      plugins: {
        legend: legendOf(series),
        tooltip: {callbacks: hasBars ? {title: ([{dataIndex}]) => bars[dataIndex]} : {label: pointText}},
      },
    },
  };
  // Chart.js takes its size from the page, so it waits until the canvas is there.
  queueMicrotask(() => new Chart(canvas, settings));
  const height = hasBars ? 90 + bars.length * (12 + 9 * series.length) : 290;
  return html(
      'figure', {}, html('figcaption', {}, title),
      html('div', {class: 'plot', style: `height: ${height}px`}, canvas));
}

function laidOut(nodes, edges) {
  const ruler = document.createElement('canvas').getContext('2d');
  ruler.font = '11px system-ui, sans-serif';
  const box = (label) => {
    const lines = label.split('\n').slice(0, 4).map(shortened);
    return {
      lines,
      width: 12 + Math.max(...lines.map((line) => ruler.measureText(line).width)),
      height: 6 + 13 * lines.length
    };
  };
  const graph = new dagre.graphlib.Graph({multigraph: true});
  const hasDots = nodes.some(([label]) => !label);
  graph.setGraph({ranksep: hasDots ? 12 : 40, nodesep: 18, edgesep: 12, marginx: 10, marginy: 10});
  nodes.forEach(([label], at) => graph.setNode(at, label ? box(label) : {lines: [], width: 6, height: 6}));
  edges.forEach(([from, to, label], at) => graph.setEdge(from, to, label ? box(label) : {lines: []}, at));
  dagre.layout(graph);
  return graph;
}

function drawDiagram({title, nodes, edges}) {
  const graph = laidOut(nodes, edges);
  const text = ({lines, x, y}) =>
      lines.map((line, at) => svg('text', {x, y: y + 4 + 13 * (at - (lines.length - 1) / 2)}, line));
  const drawNode = ([label, marked], at) => {
    const {x, y, width, height} = graph.node(at);
    const style = {class: marked ? 'marked' : ''};
    if (!label) return svg('circle', {cx: x, cy: y, r: 2.5, ...style});
    const frame = svg('rect', {x: x - width / 2, y: y - height / 2, width, height, rx: 4, ...style});
    return svg('g', {}, svg('title', {}, label), frame, ...text(graph.node(at)));
  };
  const drawEdge = ([from, to, , dashed, marked], at) => {
    const edge = graph.edge(from, to, at);
    const line = svg('polyline', {
      'points': edge.points.map(({x, y}) => `${x},${y}`).join(' '),
      'class': `${dashed ? 'dashed' : ''} ${marked ? 'marked' : ''}`,
      'marker-end': nodes[to][0] ? 'url(#arrow)' : 'none',
    });
    return svg('g', {}, line, ...text(edge));
  };
  const arrow =
      svg('marker', {
        id: 'arrow',
        markerUnits: 'userSpaceOnUse',
        markerWidth: 6,
        markerHeight: 6,
        refX: 6,
        refY: 3,
        orient: 'auto'
      },
          svg('path', {d: 'M0 0L6 3L0 6z'}));
  // dagre's own size leaves out the bends of edges.
  const bends = graph.edges().flatMap((edge) => graph.edge(edge).points.map(({x}) => x));
  const left = Math.min(0, ...bends.map((x) => x - 10));
  const width = Math.max(graph.graph().width, ...bends.map((x) => x + 10)) - left;
  const {height} = graph.graph();
  const frame =
      {'role': 'img', 'aria-label': title, 'viewBox': `${left} 0 ${width} ${height}`, width, height};
  const picture = svg('svg', frame, arrow, ...edges.map(drawEdge), ...nodes.map(drawNode));
  return html('figure', {}, html('figcaption', {}, title), html('div', {class: 'scrolls'}, picture));
}

function replaceContents(element, contents) {
  for (const canvas of element.querySelectorAll('canvas')) Chart.getChart(canvas).destroy();
  element.replaceChildren(...contents);
}

function drawChoices(choices) {
  if (choices.length <= 1) return choices.flatMap(drawContents);
  const menu = html(
      'select', {'aria-label': 'Which to show'}, ...choices.map(({heading}) => html('option', {}, heading)));
  const chosen = html('div', {});
  menu.onchange = () => replaceContents(chosen, drawContents(choices[menu.selectedIndex]));
  menu.onchange();
  return [menu, chosen];
}

function drawContents({paragraphs, table, charts, diagrams, choices}) {
  return [
    ...paragraphs.map((paragraph) => html('p', {}, paragraph)),
    ...drawTable(table),
    html('div', {class: 'figures'}, ...charts.map(drawChart)),
    html('div', {class: 'figures'}, ...diagrams.map(drawDiagram)),
    ...drawChoices(choices),
  ];
}

function drawPage() {
  const {title, sections} = JSON.parse(document.getElementById('report').textContent);
  document.title = title;
  Chart.defaults.color = themed('faint');
  Chart.defaults.borderColor = themed('rule');
  Chart.defaults.font.family = 'system-ui, sans-serif';
  const drawSection = (section) =>
      html('section', {}, html('h2', {}, section.heading), ...drawContents(section));
  replaceContents(document.querySelector('main'), [html('h1', {}, title), ...sections.map(drawSection)]);
}

matchMedia('(prefers-color-scheme: dark)').onchange = drawPage;
drawPage();
