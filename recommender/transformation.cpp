#include "recommender/transformation.h"

namespace kappa::recommender {

const Transformation* find_transformation(std::string_view id) {
  static constexpr const Transformation* registry[] = {
#define KAPPA_TRANSFORMATION(name) &(name),
#include "recommender/transformations.def"
#undef KAPPA_TRANSFORMATION
  };
  for (const Transformation* transformation : registry) {
    if (transformation->id == id) return transformation;
  }
  return nullptr;
}

}  // namespace kappa::recommender
