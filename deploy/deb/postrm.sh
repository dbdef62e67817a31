#!/bin/sh
# The user stays, since it may own the token.
set -e
if [ "$1" = purge ]; then
    rm -rf /var/cache/pinpix
    rm -f /etc/systemd/system/multi-user.target.wants/pinpixd*.service
fi
if [ -d /run/systemd/system ]; then
    systemctl daemon-reload
fi
