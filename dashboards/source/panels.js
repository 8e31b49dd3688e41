// The kinds of panel that the dashboards are made of.
'use strict';

const common = require('@grafana/grafana-foundation-sdk/common');
const dashboard = require('@grafana/grafana-foundation-sdk/dashboard');
const heatmap = require('@grafana/grafana-foundation-sdk/heatmap');
const prometheus = require('@grafana/grafana-foundation-sdk/prometheus');
const table = require('@grafana/grafana-foundation-sdk/table');
const tempo = require('@grafana/grafana-foundation-sdk/tempo');
const timeseries = require('@grafana/grafana-foundation-sdk/timeseries');

const PROMETHEUS = { type: 'prometheus', uid: '${prometheus}' };
const TEMPO = { type: 'tempo', uid: '${tempo}' };
/** Without it Tempo gives the first matches that it finds, and the stall behind an alert may be missing. */
const NEWEST = 'with (most_recent=true)';

/**
 * The SDK would accept any string, and Grafana would then show it as a suffix.
 * @typedef {'s' | 'percentunit' | 'short' | 'ops' | 'bytes'} Unit
 */

/**
 * @typedef {object} Panel
 * @property {string} title
 * @property {string} description how to read it
 * @property {Unit} unit
 * @property {Record<string, string>} queries PromQL by legend
 * @property {dashboard.DashboardLinkBuilder[]} links where a click on the data leads
 * @property {boolean} [stacked]
 */

/** @type {(title: string, url: string) => dashboard.DashboardLinkBuilder} */
const link = (title, url) => new dashboard.DashboardLinkBuilder(title).url(url);

/**
 * Opens Explore on a query. The variables in it stay unescaped, for Grafana to fill in.
 * @type {(title: string, datasource: string, query: object) => dashboard.DashboardLinkBuilder}
 */
function linkToExplore(title, datasource, query) {
  const panes = { a: { datasource, queries: [{ refId: 'A', ...query }], range: { from: '${__from}', to: '${__to}' } } };
  const encoded = encodeURIComponent(JSON.stringify(panes)).replace(/%24%7B([\w.]+)%7D/g, '${$1:percentencode}');
  return link(title, `/explore?schemaVersion=1&panes=${encoded}`);
}

/** @type {(traceql: string) => dashboard.DashboardLinkBuilder} */
const linkToTraces = (traceql) =>
  linkToExplore('Traces', '${tempo}', { queryType: 'traceql', query: `${traceql} ${NEWEST}` });

/**
 * The two panels that rank routes. Each series leads to its route's stalls, and to its profile.
 * @param {string} chosen the labels of the series that are wanted
 */
function routePanels(chosen) {
  const [service, route] = ['${__field.labels.service_name}', '${__field.labels.route}'];
  const links = [
    linkToTraces(
      `{ resource.service.name = \`${service}\` && span.http.route = \`${route}\` && span.loopscope.kind = "stall" }`,
    ),
    linkToExplore('Profile', '${pyroscope}', {
      queryType: 'both',
      profileTypeId: 'loop_busy:wall:nanoseconds:wall:nanoseconds',
      labelSelector: `{service_name="${service}", route="${route}"}`,
      groupBy: [],
    }),
  ];
  /** @type {(metric: string) => Record<string, string>} */
  const ranked = (metric) => ({
    '{{service_name}} {{method}} {{route}}': `topk(10, sum by (service_name, method, route) (rate(loopscope_${metric}{${chosen}}[$__rate_interval])) > 0)`,
  });
  return [
    graph({
      title: 'Routes by loop time',
      description: "How much of one loop's time each of the 10 heaviest routes takes, over all loops, stalled or not.",
      unit: 'percentunit',
      queries: ranked('route_busy_seconds_total'),
      links,
    }),
    graph({
      title: 'Routes by stalls',
      description: 'Stalls that ended, per second, of the 10 routes that were blamed for the most. Empty is healthy.',
      unit: 'ops',
      queries: ranked('route_stalls_total'),
      links,
    }),
  ];
}

/** @param {Panel} panel */
function targets({ queries }) {
  return Object.entries(queries).map(([legend, promql], index) =>
    new prometheus.DataqueryBuilder()
      .refId(String.fromCharCode(65 + index))
      .expr(promql)
      .legendFormat(legend),
  );
}

/** @param {Panel} panel */
function graph(panel) {
  const builder = new timeseries.PanelBuilder()
    .title(panel.title)
    .description(panel.description)
    .datasource(PROMETHEUS)
    .span(12)
    .height(8)
    .unit(panel.unit)
    .min(0)
    .targets(targets(panel))
    .dataLinks(panel.links)
    .legend(
      new common.VizLegendOptionsBuilder()
        .showLegend(true)
        .displayMode(common.LegendDisplayMode.List)
        .placement(common.LegendPlacement.Bottom),
    );
  return panel.stacked
    ? builder.fillOpacity(60).stacking(new common.StackingConfigBuilder().mode(common.StackingMode.Normal))
    : builder;
}

/** @param {Panel} panel */
function distribution(panel) {
  return new heatmap.PanelBuilder()
    .title(panel.title)
    .description(panel.description)
    .datasource(PROMETHEUS)
    .span(8)
    .height(8)
    .unit(panel.unit)
    .calculate(false)
    .yAxis(new heatmap.YAxisConfigBuilder().unit(panel.unit))
    .targets(targets(panel).map((target) => target.format(prometheus.PromQueryFormat.Heatmap)))
    .dataLinks(panel.links);
}

/** @type {(title: string, description: string, traceql: string) => table.PanelBuilder} */
function traceTable(title, description, traceql) {
  const columns = [
    'loopscope.cause',
    'loopscope.state',
    'code.function.name',
    'code.file.path',
    'code.line.number',
    'loopscope.incident.id',
  ];
  const query = new tempo.DataqueryBuilder()
    .refId('A')
    .queryType('traceql')
    .limit(50)
    .tableType(tempo.SearchTableType.Spans)
    .query(`${traceql} | select(${columns.map((column) => `span.${column}`).join(', ')}) ${NEWEST}`);
  return new table.PanelBuilder()
    .title(title)
    .description(description)
    .datasource(TEMPO)
    .span(24)
    .height(9)
    .unit('none')
    .withTarget(query);
}

/** @type {(uid: string, title: string) => dashboard.DashboardBuilder} */
function newDashboard(uid, title) {
  return new dashboard.DashboardBuilder(title)
    .uid(uid)
    .tags(['loopscope'])
    .refresh('30s')
    .time({ from: 'now-1h', to: 'now' })
    .tooltip(dashboard.DashboardCursorSync.Crosshair)
    .withVariable(new dashboard.DatasourceVariableBuilder('prometheus').label('Metrics').type('prometheus'))
    .withVariable(new dashboard.DatasourceVariableBuilder('tempo').label('Traces').type('tempo'))
    .withVariable(
      new dashboard.DatasourceVariableBuilder('pyroscope').label('Profiles').type('grafana-pyroscope-datasource'),
    );
}

/** @type {(name: string, label: string, selector: string) => dashboard.QueryVariableBuilder} */
function labelVariable(name, label, selector) {
  return new dashboard.QueryVariableBuilder(name)
    .datasource(PROMETHEUS)
    .query(`label_values(loopscope_iterations_total{${selector}}, ${label})`)
    .refresh(dashboard.VariableRefresh.OnTimeRangeChanged)
    .sort(dashboard.VariableSort.AlphabeticalAsc);
}

module.exports = { link, linkToTraces, routePanels, graph, distribution, traceTable, newDashboard, labelVariable };
