// NVTX of every kind: each payload type, wide and registered names, categories, and extended
// payloads. It is C as well as C++, and needs no GPU.
#pragma once
#include <nvtx3/nvToolsExtPayload.h>
#include <stddef.h>
#include <string.h>

static nvtxEventAttributes_t named(const char *name) {
  nvtxEventAttributes_t event;
  memset(&event, 0, sizeof event);
  event.version = NVTX_VERSION;
  event.size = NVTX_EVENT_ATTRIB_STRUCT_SIZE;
  event.messageType = NVTX_MESSAGE_TYPE_ASCII;
  event.message.ascii = name;
  return event;
}

#define MARK_WITH(name, TYPE, member, value)        \
  do {                                              \
    nvtxEventAttributes_t event = named(name);      \
    event.payloadType = NVTX_PAYLOAD_TYPE_##TYPE;   \
    event.payload.ullValue = ~0ULL;                 \
    event.payload.member = value;                   \
    nvtxDomainMarkEx(domain, &event);               \
  } while (0)

static void emit_numbers(nvtxDomainHandle_t domain) {
  MARK_WITH("uint64", UNSIGNED_INT64, ullValue, 18446744073709551615ULL);
  MARK_WITH("int64", INT64, llValue, -9007199254740993LL);
  MARK_WITH("double", DOUBLE, dValue, 0.1 + 0.2);
  MARK_WITH("uint32", UNSIGNED_INT32, uiValue, 4294967295U);
  MARK_WITH("int32", INT32, iValue, -7);
  MARK_WITH("float", FLOAT, fValue, 0.1f);
}

static uint64_t register_schema(nvtxDomainHandle_t domain, const nvtxPayloadSchemaEntry_t *entries,
                                size_t count, size_t static_size) {
  nvtxPayloadSchemaAttr_t schema;
  memset(&schema, 0, sizeof schema);
  schema.fieldMask = NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_TYPE | NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ENTRIES |
                     NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NUM_ENTRIES |
                     NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_STATIC_SIZE;
  schema.type = static_size ? NVTX_PAYLOAD_SCHEMA_TYPE_STATIC : NVTX_PAYLOAD_SCHEMA_TYPE_DYNAMIC;
  schema.entries = entries;
  schema.numEntries = count;
  schema.payloadStaticSize = static_size;
  return nvtxPayloadSchemaRegister(domain, &schema);
}

#define ENTRY(flags, type, name, detail) {flags, type, name, NULL, detail, 0, NULL, NULL}
#define TYPE(name) NVTX_PAYLOAD_ENTRY_TYPE_##name
#define FLAG(name) NVTX_PAYLOAD_ENTRY_FLAG_##name

static void emit_struct(nvtxDomainHandle_t domain) {
  const nvtxPayloadEnum_t phases[] = {{"warmup", 0, 0}, {"train", 1, 0}};
  const nvtxPayloadEnumAttr_t phase = {NVTX_PAYLOAD_ENUM_ATTR_FIELD_ENTRIES |
                                           NVTX_PAYLOAD_ENUM_ATTR_FIELD_NUM_ENTRIES |
                                           NVTX_PAYLOAD_ENUM_ATTR_FIELD_SIZE,
                                       NULL, phases, 2, sizeof(int), 0, NULL};
  struct Loss { uint8_t finite; double value; };
  const nvtxPayloadSchemaEntry_t loss[] = {ENTRY(0, TYPE(UINT8), "finite", 0),
                                           ENTRY(0, TYPE(DOUBLE), "value", 0)};
  struct { int16_t epoch; uint64_t tokens; float rate; int phase; char split[8]; int32_t shape[3];
           struct Loss loss; const char *model; } batch = {
      -3, 18446744073709551615ULL, 0.001f, 1, "a\"b", {8, 128, 512}, {1, 2.25}, "tiny"};
  const nvtxPayloadSchemaEntry_t entries[] = {
      ENTRY(0, TYPE(INT16), "epoch", 0),
      ENTRY(0, TYPE(UINT64), "tokens", 0),
      ENTRY(0, TYPE(FLOAT), "rate", 0),
      ENTRY(0, nvtxPayloadEnumRegister(domain, &phase), "phase", 0),
      ENTRY(0, TYPE(CSTRING), "split", 8),
      ENTRY(FLAG(ARRAY_FIXED_SIZE), TYPE(INT32), "shape", 3),
      ENTRY(0, register_schema(domain, loss, 2, sizeof(struct Loss)), "loss", 0),
      ENTRY(FLAG(POINTER), TYPE(CSTRING), "model", 0)};
  nvtxPayloadData_t payload = {register_schema(domain, entries, 8, sizeof batch), sizeof batch, &batch};
  nvtxEventAttributes_t event = named("batch");
  event.payloadType = NVTX_PAYLOAD_TYPE_EXT;
  event.reserved0 = 1;
  event.payload.ullValue = (uintptr_t)&payload;
  nvtxDomainRangePushEx(domain, &event);
  nvtxDomainRangePop(domain);
}

// Its length varies, and one of its entries names the mark.
static void emit_dynamic(nvtxDomainHandle_t domain) {
  struct { uint32_t count; uint16_t ranks[2]; char message[6]; } peers = {2, {4, 5}, "peers"};
  const nvtxPayloadSchemaEntry_t entries[] = {
      ENTRY(0, TYPE(UINT32), "count", 0),
      ENTRY(FLAG(ARRAY_LENGTH_INDEX), TYPE(UINT16), "ranks", 0),
      ENTRY(FLAG(ARRAY_ZERO_TERMINATED) | FLAG(EVENT_MESSAGE) | FLAG(HIDE), TYPE(CSTRING), NULL, 0)};
  nvtxPayloadData_t payload = {register_schema(domain, entries, 3, 0), sizeof peers, &peers};
  nvtxMarkPayload(domain, &payload, 1);
}

static void emit_every_marker(void) {
  nvtxDomainHandle_t domain = nvtxDomainCreateA("payloads");
  nvtxDomainNameCategoryA(domain, 2, "numbers");
  nvtxEventAttributes_t event = named(NULL);
  event.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
  event.message.registered = nvtxDomainRegisterStringA(domain, "registered");
  event.category = 2;
  event.colorType = NVTX_COLOR_ARGB;
  event.color = 0xff76b900;
  nvtxDomainRangePushEx(domain, &event);
  nvtxRangePushW(L"größe \U0001F680");
  emit_numbers(domain);
  nvtxDomainRangePop(domain);  // each domain has a stack of its own, so the two ranges overlap
  nvtxRangePop();
  emit_struct(domain);
  emit_dynamic(domain);
}
