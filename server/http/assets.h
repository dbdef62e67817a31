/* The files of assets/, built into the program. Each ends with a zero byte. */
#ifndef PINPIX_HTTP_ASSETS_H
#define PINPIX_HTTP_ASSETS_H

/* A complete HTML page, with its CSS and JavaScript inline. */
extern const char asset_playground[];

/* The hand-written part of /openapi.json. openapi_reply() adds the rest. */
extern const char asset_openapi[];

#endif
