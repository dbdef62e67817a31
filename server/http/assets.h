/* The files of assets/, built into the program. Each ends with a zero byte. */
#ifndef PINPIX_HTTP_ASSETS_H
#define PINPIX_HTTP_ASSETS_H

/* One page, with its style and its script. */
extern const char asset_playground[];

/* All but what the code knows; see openapi.h. */
extern const char asset_openapi[];

#endif
