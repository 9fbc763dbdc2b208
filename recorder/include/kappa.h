/* Marks regions of a program for `kappa record`. There is nothing to link: without the recorder,
 * the marks do nothing.
 *
 *   kappa_begin("assemble");
 *   ...
 *   kappa_end("assemble");
 *
 * In C++, KAPPA_REGION("assemble"); marks the rest of the enclosing block. */
#ifndef KAPPA_H
#define KAPPA_H

#ifdef __cplusplus
extern "C" {
#endif

void kappa_recorder_begin(const char* name) __attribute__((weak, visibility("default")));
void kappa_recorder_end(const char* name) __attribute__((weak, visibility("default")));

#ifdef __cplusplus
}
#endif

#define kappa_begin(name) (kappa_recorder_begin ? kappa_recorder_begin(name) : (void)0)
#define kappa_end(name) (kappa_recorder_end ? kappa_recorder_end(name) : (void)0)

#ifdef __cplusplus
struct KappaRegionEnd {
  const char* name;
  __attribute__((no_instrument_function)) ~KappaRegionEnd() { kappa_end(name); }
};
#define KAPPA_REGION_AT(text, line)                  \
  const KappaRegionEnd kappa_region_##line = {text}; \
  kappa_begin(kappa_region_##line.name)
#define KAPPA_REGION_ON(text, line) KAPPA_REGION_AT(text, line)
#define KAPPA_REGION(text) KAPPA_REGION_ON(text, __LINE__)
#endif

#endif
