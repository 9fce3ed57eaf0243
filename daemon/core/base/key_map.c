#include "core/base/key_map.h"

#include <string.h>

#include "kernels/term.h"

#define LEAST_CAPACITY 256

static struct key_entry *entry_for(const struct key_map *map, uint64_t key)
{
    for (size_t at = key;; at++) {
        struct key_entry *entry = &map->entries[at & (map->capacity - 1)];
        if (!entry->number || key_join(entry->high, entry->low) == key)
            return entry;
    }
}

static bool is_full(size_t count, size_t capacity)
{
    return count >= capacity / 4 * 3;
}

bool key_map_reserve(struct key_map *map, size_t count, struct budget *budget, struct error *error)
{
    size_t capacity = LEAST_CAPACITY;
    while (is_full(count, capacity))
        capacity *= 2;
    map->entries = budget_pages_new(budget, capacity * sizeof *map->entries, error);
    map->capacity = map->entries ? capacity : 0;
    return map->entries != NULL;
}

void key_map_release(struct key_map *map, struct budget *budget)
{
    budget_pages_free(budget, map->entries, map->capacity * sizeof *map->entries);
    *map = (struct key_map){0};
}

static void grow(struct key_map *map)
{
    struct key_map old = *map;
    map->capacity = GREATER(2 * old.capacity, LEAST_CAPACITY);
    map->entries = pages_new(map->capacity * sizeof *map->entries);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.entries[i].number)
            *entry_for(map, key_join(old.entries[i].high, old.entries[i].low)) = old.entries[i];
    key_map_free(&old);
}

uint32_t key_map_add(struct key_map *map, uint64_t key)
{
    if (is_full(map->count, map->capacity))
        grow(map);
    struct key_entry *entry = entry_for(map, key);
    if (!entry->number)
        *entry = (struct key_entry){key_high(key), key_low(key), (uint32_t)++map->count};
    return entry->number - 1;
}

uint32_t key_map_find(const struct key_map *map, uint64_t key)
{
    return map->entries ? entry_for(map, key)->number - 1 : KEY_ABSENT;
}

void key_map_list(const struct key_map *map, uint64_t *keys)
{
    for (size_t i = 0; i < map->capacity; i++)
        if (map->entries[i].number)
            keys[map->entries[i].number - 1] = key_join(map->entries[i].high, map->entries[i].low);
}

void key_map_clear(struct key_map *map)
{
    if (map->capacity > 4096 + 16 * map->count)
        key_map_free(map);
    if (map->count)
        memset(map->entries, 0, map->capacity * sizeof *map->entries);
    map->count = 0;
}

void key_map_free(struct key_map *map)
{
    pages_free(map->entries, map->capacity * sizeof *map->entries);
    *map = (struct key_map){0};
}
