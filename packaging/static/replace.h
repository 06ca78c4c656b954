#pragma once

/* Begins the function that the linker calls in place of `name`, which STATIC_REPLACED in mk/package.mk must list. */
#define REPLACE(result, name, ...)                              \
    result static_##name(__VA_ARGS__) __asm__("__wrap_" #name); \
    result static_##name(__VA_ARGS__)
