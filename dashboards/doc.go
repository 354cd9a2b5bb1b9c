// Package dashboards writes the HTML report: one file that needs no network.
//
// The page's size is bounded whatever the recording's. Its figures cover every span, while its
// timelines show the objects and periods that most need a look, and say what they leave out.
//
// The folder also holds the Grafana dashboard and the Prometheus alert rules.
package dashboards
