# The files built into the server.
$(call objects,server/http/assets.c): $(wildcard server/http/assets/*)
