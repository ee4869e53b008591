#include "graph/span_table.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "graph/names.h"

namespace tailgrad {

[[gnu::flatten]] SpanTable::Keys SpanTable::keys_of(std::string_view service, std::string_view name,
                                                    const Origin* origin) {
  const uint64_t seed = origin != nullptr ? origin->hash() : 0;
  // Every row's names come by here, and some are long.
  const auto [number, is_new] = spellings_.add(XXH3_64bits_withSeed(service.data(), service.size(), seed) ^
                                               XXH3_64bits_withSeed(name.data(), name.size(), kGolden));
  if (is_new) add_spelling(service, name, origin != nullptr ? *origin : Origin(), seed);
  return keys_of_spelling_[number];
}

[[gnu::noinline]] void SpanTable::add_spelling(std::string_view service, std::string_view name,
                                               const Origin& origin, uint64_t seed) {
  std::string folded = fold_ids(name);
  const uint64_t service_key = hash_text(service, seed);
  const uint64_t key = hash_text(folded, service_key);
  if (known_.add(key).is_new) operations_.push_back({key, std::string(service), std::move(folded), origin});
  keys_of_spelling_.push_back({service_key, key});
}

}  // namespace tailgrad
