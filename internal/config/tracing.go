package config

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strings"
)

const otlpOff = "off"

var tracingSettings = []setting{
	{"otlp-endpoint", single, "send spans of sampled messages to the OTLP/HTTP collector at `URL`, or off (default: OTEL_EXPORTER_OTLP_ENDPOINT)",
		one(func(c *Config, v string) (err error) {
			if c.SpansURL = v; v != otlpOff {
				c.SpansURL, err = spansURL(v, tracesPath)
			}
			return err
		})},
}

// tracesPath is where spans go under a collector's base URL.
const tracesPath = "v1/traces"

func spansURL(base, path string) (string, error) {
	u, err := url.Parse(base)
	switch {
	case err == nil && u.User != nil, err != nil && strings.Contains(base, "@"):
		return "", errors.New("a collector's URL takes no login: put that in OTEL_EXPORTER_OTLP_HEADERS")
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.RawQuery != "":
		return "", fmt.Errorf("%q is not a URL such as http://collector:4318", base)
	}
	if u.Path = cmp.Or(u.Path, "/"); path != "" && !strings.HasSuffix(u.Path, "/"+path) {
		u = u.JoinPath(path)
	}
	return u.String(), nil
}

// inheritTracing reads OpenTelemetry's own variables, which count only if ours says nothing.
func (c *Config) inheritTracing(getenv func(string) string) (err error) {
	name, path := "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", ""
	if getenv(name) == "" {
		name, path = "OTEL_EXPORTER_OTLP_ENDPOINT", tracesPath
	}
	if c.SpansURL != "" || getenv(name) == "" || strings.EqualFold(getenv("OTEL_SDK_DISABLED"), "true") || getenv("OTEL_TRACES_EXPORTER") == "none" {
		return nil
	}
	if cmp.Or(getenv("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL"), getenv("OTEL_EXPORTER_OTLP_PROTOCOL")) == "grpc" {
		err = errors.New("its protocol is set to grpc, and spans go only over HTTP")
	} else {
		c.SpansURL, err = spansURL(getenv(name), path)
	}
	if err != nil {
		return fmt.Errorf("%s: %w; --otlp-endpoint overrides it, with a URL or off", name, err)
	}
	return nil
}

// Traces reports whether the node sends spans.
func (c *Config) Traces() bool { return c.SpansURL != "" && c.SpansURL != otlpOff }
