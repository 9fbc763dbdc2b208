// Support for index types that are enumerations, so that passing one for another does not compile.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>
#include <vector>

namespace kappa::base {

/// The absent value of an id, a step or a row number.
template <class Id>
inline constexpr Id none = Id{std::numeric_limits<std::uint32_t>::max()};

template <class Id>
  requires std::is_enum_v<Id>
constexpr std::size_t to_index(Id id) {
  return static_cast<std::size_t>(id);
}

template <class Id>
constexpr Id to_id(std::size_t position) {
  return Id{static_cast<std::uint32_t>(position)};
}

/// A vector that is indexed by one id type, unchecked.
template <class Id, class Row>
struct Table : std::vector<Row> {
  using std::vector<Row>::vector;
  Row& operator[](Id id) { return this->data()[to_index(id)]; }
  const Row& operator[](Id id) const { return this->data()[to_index(id)]; }
  /// Appends `row`, and returns its id.
  Id add_row(Row row) {
    this->push_back(std::move(row));
    return to_id<Id>(this->size() - 1);
  }
};

}  // namespace kappa::base
