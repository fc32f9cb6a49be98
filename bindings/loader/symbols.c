/* Reads the dynamic symbols of a loaded object. `dlsym` cannot, while the loader is still at work on it. */
#include "audit.h"
#include <stdint.h>

/* The header of DT_GNU_HASH. A Bloom filter, the buckets and the chains follow. */
struct gnu_hash {
    uint32_t buckets, first_hashed, bloom_words, bloom_shift;
};

ElfW(Xword) dynamic_entry(const struct link_map *object, ElfW(Sxword) tag) {
    for (const ElfW(Dyn) *entry = object->l_ld; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag) return entry->d_un.d_val;
    return 0;
}

/* The loader has added the object's base to these entries, unless the section is read-only. */
static const void *table(const struct link_map *object, ElfW(Sxword) tag) {
    ElfW(Addr) address = dynamic_entry(object, tag);
    return (const void *)(address && address < object->l_addr ? address + object->l_addr : address);
}

void *defined_symbol(const struct link_map *object, const char *name) {
    const struct gnu_hash *header = table(object, DT_GNU_HASH);
    const ElfW(Sym) *symbols = table(object, DT_SYMTAB);
    const char *names = table(object, DT_STRTAB);
    if (!header || !header->buckets) return NULL;
    const uint32_t *buckets = (const uint32_t *)((const ElfW(Addr) *)(header + 1) + header->bloom_words);
    const uint32_t *chains = buckets + header->buckets;
    uint32_t hash = 5381;
    for (const char *letter = name; *letter; letter++) hash = hash * 33 + (unsigned char)*letter;
    for (uint32_t index = buckets[hash % header->buckets]; index; index++) {
        const ElfW(Sym) *symbol = &symbols[index];
        if (symbol->st_shndx != SHN_UNDEF && equal(names + symbol->st_name, name))
            return (void *)(object->l_addr + symbol->st_value);
        /* The lowest bit ends a chain. */
        if (chains[index - header->first_hashed] & 1) break;
    }
    return NULL;
}

bool imports_thread_local(const struct link_map *user, const struct link_map *library) {
    const ElfW(Rela) *relocations = table(user, DT_RELA);
    const ElfW(Sym) *symbols = table(user, DT_SYMTAB);
    const char *names = table(user, DT_STRTAB);
    for (size_t left = dynamic_entry(user, DT_RELASZ) / sizeof *relocations; left--;) {
        const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(relocations[left].r_info)];
        if (ELF64_ST_TYPE(symbol->st_info) == STT_TLS && defined_symbol(library, names + symbol->st_name)) return true;
    }
    return false;
}
