// Package version says which build of Millrace is running.
package version

import "runtime/debug"

const module = "github.com/millrace-io/millrace"

// String returns the module version that the Go tool recorded in the binary,
// which names the commit when there is no tag, or "devel" if it recorded none.
func String() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return "devel"
	}
	// In a program that embeds the server, Millrace is one of the dependencies.
	for _, m := range append([]*debug.Module{&info.Main}, info.Deps...) {
		if m.Path == module && m.Version != "" && m.Version != "(devel)" {
			return m.Version
		}
	}
	return "devel"
}
