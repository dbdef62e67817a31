#!/bin/sh
# Makes the service's user, and restarts what was running. It enables nothing.
set -e
[ "$1" = configure ] || exit 0

getent passwd pinpix >/dev/null ||
    useradd --system --user-group --home-dir /nonexistent --shell /usr/sbin/nologin pinpix
for group in video render; do
    if getent group "$group" >/dev/null; then
        usermod --append --groups "$group" pinpix
    fi
done

if [ -d /run/systemd/system ]; then
    systemctl daemon-reload
    # One at a time, so that a proxy always has another.
    for unit in $(systemctl list-units --state=active --plain --no-legend 'pinpixd*.service' | cut -d' ' -f1); do
        systemctl try-restart "$unit" || true
    done
fi
