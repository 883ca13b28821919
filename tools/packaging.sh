#!/bin/sh
# What tools/bundle and tools/package share. The caller sets `root`.
# shellcheck disable=SC2154

build=$(realpath -m "${GPUTAP_BUILD:-$root/build}")

fail() {
	echo "$(basename "$0"): $1" >&2
	exit 2
}

need() {
	command -v "$1" >/dev/null || fail "$1 is missing: apt-get install $2"
}

build_option() {
	meson introspect --buildoptions "$build" |
		python3 -c 'import json, sys; print(*(o["value"] for o in json.load(sys.stdin) if o["name"] == sys.argv[1]))' "$1"
}

# Builds, and installs into the folder $1 as if that were the prefix, with the shim in $1/lib.
# gputap finds its shim by a relative path, so the build's own prefix does not matter.
install_into() {
	[ -e "$build/build.ninja" ] || meson setup "$build" "$root" >&2
	meson compile -C "$build" >&2
	stage=$(mktemp -d)
	meson install -C "$build" --no-rebuild --quiet --strip --destdir "$stage"
	prefix=$stage$(build_option prefix)
	install -D "$prefix/$(build_option bindir)/gputap" "$1/bin/gputap"
	install -D -m 644 "$prefix/$(build_option libdir)/libgputap.so" "$1/lib/libgputap.so"
	cp -R "$prefix/$(build_option datadir)" -T "$1/share"
	rm -r "$stage"
}
