// Cards, MIG instances, and groups of them and of fields.
#include <algorithm>

#include "sim/dcgm/engine.hpp"

namespace gpuwhy::sim::dcgm {
namespace {

// NOLINTNEXTLINE(clang-analyzer-core.uninitialized.UndefReturn): no call gets here before dcgmInit.
const std::vector<Card>& all_cards() { return engine().scenario->cards; }

}  // namespace

EntityPair entity_of(Target target) {
  const auto id = static_cast<unsigned>(all_cards().size()) - 1 - target.card->index;
  return target.instance != nullptr ? EntityPair{kInstanceEntity, id * kMigSlices + target.instance->slot}
                                    : EntityPair{kCardEntity, id};
}

std::vector<EntityPair> listed_cards() {
  std::vector<EntityPair> listed;
  for (const Card& card : all_cards()) {
    if (card.known_to_dcgm && listed.size() < kMostDevices) listed.insert(listed.begin(), entity_of({&card}));
  }
  return listed;
}

Target target_of(EntityPair entity) {
  for (const Card& card : all_cards()) {
    if (!card.known_to_dcgm) continue;
    if (entity_of({&card}) == entity) return {&card};
    for (const Instance& instance : card.instances) {
      if (instance.span.contains(engine().seconds) && entity_of({&card, &instance}) == entity)
        return {&card, &instance};
    }
  }
  return {};
}

GPUWHY_SIM_DCGM_EXPORT Status dcgmGetAllSupportedDevices(Id handle, unsigned* ids, int* count) {
  return call(__func__, handle, [&] {
    *count = 0;
    for (const EntityPair card : listed_cards()) ids[(*count)++] = card.id;
    return ok;
  });
}

GPUWHY_SIM_DCGM_EXPORT Status dcgmGetGpuInstanceHierarchy(Id handle, MigTree* tree) {
  if (tree->version != kMigTreeVersion) return violation(__func__, "wrong struct version", ver_mismatch);
  return call(__func__, handle, [&] {
    tree->count = 0;
    for (const Card& card : all_cards()) {
      if (!card.known_to_dcgm) continue;
      const EntityPair parent = entity_of({&card});
      for (const Instance& instance : card.instances) {
        if (!instance.span.contains(engine().seconds)) continue;
        MigNode node{entity_of({&card, &instance}), parent, {}, card.index, instance.id, ~0U, 0,
                     instance.profile->slices};
        card.uuid.copy(node.card_uuid, sizeof node.card_uuid - 1);
        tree->nodes[tree->count++] = node;
        node.parent = node.entity;
        node.entity.kind = kComputeInstanceEntity;
        node.compute_instance_id = 0;
        tree->nodes[tree->count++] = node;
      }
    }
    return ok;
  });
}

GPUWHY_SIM_DCGM_EXPORT Status dcgmGroupCreate(Id handle, unsigned type, const char* /*name*/, Id* group) {
  return call(__func__, handle, [&] {
    *group = engine().next_id++;
    engine().groups[*group] = type == 0 ? listed_cards() : std::vector<EntityPair>();
    return ok;
  });
}

GPUWHY_SIM_DCGM_EXPORT Status dcgmGroupAddEntity(Id handle, Id group, unsigned kind, unsigned id) {
  return call(__func__, handle, [&] {
    if (!engine().groups.contains(group))
      return violation("dcgmGroupAddEntity", "no such group", not_configured);
    std::vector<EntityPair>& members = engine().groups[group];
    if (target_of({kind, id}).card == nullptr || std::ranges::count(members, EntityPair{kind, id}) > 0)
      return badparam;
    members.push_back({kind, id});
    return ok;
  });
}

GPUWHY_SIM_DCGM_EXPORT Status dcgmGroupDestroy(Id handle, Id group) {
  return call(__func__, handle, [&] {
    if (std::ranges::count(engine().watches, group, &Watch::group) > 0)
      return violation("dcgmGroupDestroy", "the group is still watched");
    return engine().groups.erase(group) == 1 ? ok
                                             : violation("dcgmGroupDestroy", "no such group", not_configured);
  });
}

GPUWHY_SIM_DCGM_EXPORT Status dcgmFieldGroupCreate(Id handle, int count, const std::uint16_t* fields,
                                                   const char* name, Id* group) {
  return call(__func__, handle, [&] {
    if (count < 1 || count > 128) return violation("dcgmFieldGroupCreate", "bad field count");
    for (const auto& [id, other] : engine().field_groups) {
      if (other.name == name) return violation("dcgmFieldGroupCreate", "the name is taken", duplicate_key);
    }
    *group = engine().next_id++;
    engine().field_groups[*group] = {name, {fields, fields + count}};
    return ok;
  });
}

GPUWHY_SIM_DCGM_EXPORT Status dcgmFieldGroupDestroy(Id handle, Id group) {
  return call(__func__, handle, [&] {
    if (std::ranges::count(engine().watches, group, &Watch::field_group) > 0)
      return violation("dcgmFieldGroupDestroy", "the group is still watched");
    return engine().field_groups.erase(group) == 1
               ? ok
               : violation("dcgmFieldGroupDestroy", "no such group", no_data);
  });
}

}  // namespace gpuwhy::sim::dcgm
