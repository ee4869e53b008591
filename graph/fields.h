#pragma once

#include "graph/access_log.h"
#include "graph/bytes.h"
#include "graph/metric_table.h"
#include "graph/traces.h"

// What ByteWriter stores of each type. The bindings stop compiling when a type gains a member.
namespace tailgrad {

auto fields_of(MaybeConst<Request> auto& request) {
  auto& [trace_id, start, latency, api, span, pert, weight, drawn, drawn_own] = request;
  return std::tie(trace_id, start, latency, api, span, pert, weight, drawn, drawn_own);
}

auto fields_of(MaybeConst<Catalog::Operation> auto& operation) {
  auto& [service, name] = operation;
  return std::tie(service, name);
}

auto fields_of(MaybeConst<Catalog> auto& catalog) {
  auto& [services, operations, apis, span_variants, pert_variants] = catalog;
  return std::tie(services, operations, apis, span_variants, pert_variants);
}

auto fields_of(MaybeConst<Traces> auto& traces) {
  auto& [requests, catalog, spans, dropped, repaired] = traces;
  return std::tie(requests, catalog, spans, dropped, repaired);
}

auto fields_of(MaybeConst<SeriesKey> auto& key) {
  auto& [service, feature, instance, fallback, part, counter] = key;
  return std::tie(service, feature, instance, fallback, part, counter);
}

auto fields_of(MaybeConst<AccessLog::Hop> auto& hop) {
  auto& [source, operation, cluster, upstream, local, downstream_host] = hop;
  return std::tie(source, operation, cluster, upstream, local, downstream_host);
}

}  // namespace tailgrad
