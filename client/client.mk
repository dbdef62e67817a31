# The library, the CLI, the examples, their test programs, and `make install`.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
MANDIR ?= $(PREFIX)/share/man
OBJCOPY ?= objcopy

SONAME := libpinpix.so.0
CLIENT_LIBS := -lcurl -ljansson -lm -ldl

CLIENT_COMMON := $(addprefix common/,choice.c descriptor.c formats.c nearest.c params.c \
	params_rules.c presets.c status.c)
LIBRARY_OBJECTS := $(call objects,$(addprefix pic/,$(wildcard client/src/*.c) $(CLIENT_COMMON)))
CLIENT_LINK = $(call say,LINK)$(CC) $(ALL_LDFLAGS) -o $@ $^ $(CLIENT_LIBS)

$(addprefix $(BUILD)/obj/,pic/% client/% tests/client/% tests/bench/frames.c.o): \
	CLIENT_INCLUDES := -Iclient -Iclient/include
lint: CLIENT_INCLUDES := -Iclient -Iclient/include
ALL_CPPFLAGS += $(CLIENT_INCLUDES)

all: $(BUILD)/pinpix $(BUILD)/libpinpix.so $(BUILD)/libpinpix.a

# Without link-time optimisation, whose symbols objcopy could not hide.
$(BUILD)/obj/pic/%.c.o: %.c $(SETTINGS)
	$(call say,CC)$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -fPIC -fno-lto -MMD -MP -c -o $@ $<

$(BUILD)/$(SONAME): $(LIBRARY_OBJECTS) client/src/libpinpix.map
	$(call say,LINK)$(CC) -shared -pthread $(SANITIZERS) $(LDFLAGS) -o $@ $(LIBRARY_OBJECTS) \
		-Wl,-soname,$(SONAME),--version-script,client/src/libpinpix.map $(CLIENT_LIBS)

$(BUILD)/libpinpix.so: $(BUILD)/$(SONAME)
	$(call say,LN)ln -sf $(SONAME) $@

# One object, so that every name but pinpix_* can be local to it.
$(BUILD)/obj/libpinpix.o: $(LIBRARY_OBJECTS)
	$(call say,LINK)$(CC) -r -nostdlib -o $@ $^ && $(OBJCOPY) -w -G 'pinpix_*' $@

$(BUILD)/libpinpix.a: $(BUILD)/obj/libpinpix.o
	$(call say,AR)rm -f $@ && $(AR) rcs $@ $^

$(BUILD)/pinpix: $(call objects,$(wildcard client/cli/*.c) $(CLIENT_COMMON) common/warnings.c) \
		$(BUILD)/libpinpix.a
	$(CLIENT_LINK)

EXAMPLES := $(patsubst client/%.c,$(BUILD)/%,$(wildcard client/examples/*.c))
$(EXAMPLES): $(BUILD)/%: $(call objects,client/%.c) $(BUILD)/libpinpix.a
	$(CLIENT_LINK)

$(BUILD)/tests/client-checks: $(call objects,$(wildcard tests/client/*.c)) $(BUILD)/libpinpix.a
	$(CLIENT_LINK)

test-programs: $(EXAMPLES) $(BUILD)/tests/client-checks

INSTALLED = $(BINDIR)/pinpixd $(BINDIR)/pinpix $(INCLUDEDIR)/pinpix.h \
	$(INCLUDEDIR)/pinpix_opencv.hpp \
	$(addprefix $(LIBDIR)/,libpinpix.a libpinpix.so $(SONAME) pkgconfig/pinpix.pc) \
	$(addprefix $(MANDIR)/,man1/pinpixd.1 man1/pinpix.1 man3/libpinpix.3)

# The loader finds a new library in /usr/local/lib only through its cache.
refresh_loader = $(if $(DESTDIR),,$(if $(filter /usr /usr/local,$(PREFIX)),-PATH=$$PATH:/sbin ldconfig))

install: all
	install -D -m 755 -t '$(DESTDIR)$(BINDIR)' $(BUILD)/pinpixd $(BUILD)/pinpix
	install -D -m 644 -t '$(DESTDIR)$(LIBDIR)' $(BUILD)/libpinpix.a $(BUILD)/$(SONAME)
	ln -sf $(SONAME) '$(DESTDIR)$(LIBDIR)/libpinpix.so'
	install -D -m 644 -t '$(DESTDIR)$(INCLUDEDIR)' client/include/*
	install -D -m 644 -t '$(DESTDIR)$(MANDIR)/man1' client/man/*.1
	install -D -m 644 -t '$(DESTDIR)$(MANDIR)/man3' client/man/*.3
	sed -e 's|@PREFIX@|$(PREFIX)|; s|@LIBDIR@|$(LIBDIR)|; s|@INCLUDEDIR@|$(INCLUDEDIR)|' \
		-e 's|@VERSION@|$(VERSION)|; s|@LIBS@|$(CLIENT_LIBS) -pthread|' client/pinpix.pc.in | \
		install -D -m 644 /dev/stdin '$(DESTDIR)$(LIBDIR)/pkgconfig/pinpix.pc'
	$(refresh_loader)

uninstall:
	rm -f $(foreach file,$(INSTALLED),'$(DESTDIR)$(file)')
	$(refresh_loader)

.PHONY: install uninstall
