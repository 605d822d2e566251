// Marks a function that the host calls.
#pragma once

#ifdef _WIN32
#define WDSL_EXPORT __declspec(dllexport)
#else
#define WDSL_EXPORT __attribute__((visibility("default")))
#endif
