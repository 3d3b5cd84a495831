package config

import (
	"strings"
	"testing"
)

func TestSpansGoWhereOurSettingOrElseOpenTelemetrysSays(t *testing.T) {
	const base, traces = "OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"
	type env = map[string]string
	for _, test := range []struct {
		env                 env
		args, want, refusal string
	}{
		{},
		{args: "--otlp-endpoint http://a:4318", want: "http://a:4318/v1/traces"},
		{args: "--otlp-endpoint https://a/otlp/v1/traces", want: "https://a/otlp/v1/traces"},
		{env: env{base: "http://b/otlp/"}, want: "http://b/otlp/v1/traces"},
		{env: env{base: "http://b", traces: "http://c"}, want: "http://c/"},
		{env: env{base: "http://b", "MILLRACE_OTLP_ENDPOINT": "http://a"}, want: "http://a/v1/traces"},
		{env: env{base: "nonsense"}, args: "--otlp-endpoint off"},
		{env: env{base: "http://b", "OTEL_SDK_DISABLED": "TRUE"}},
		{env: env{base: "http://b", "OTEL_TRACES_EXPORTER": "none"}},
		{env: env{base: "http://b", "OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}, refusal: "only over HTTP"},
		{env: env{base: "b:4318"}, refusal: base + `: "b:4318" is not a URL`},
		{args: "--otlp-endpoint http://me:hunter2@a", refusal: "takes no login"},
	} {
		c, err := load(t, "", test.env, test.args)
		switch {
		case test.refusal != "":
			if err == nil || !strings.Contains(err.Error(), test.refusal) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%+v: got %v", test, err)
			}
		case err != nil || c.Traces() != (test.want != "") || c.Traces() && c.SpansURL != test.want:
			t.Errorf("%+v: got %q, %v", test, c.SpansURL, err)
		}
	}
}
