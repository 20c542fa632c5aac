# geminga serve --init examples/init.yaml

tenants:
  shop:
    adminRoles: [shop-admin]

namespaces:
  shop/orders:
    policies:
      retention: {time: 7d, size: 10G}
      messageTTL: 3d
      deduplication: true
    grants:
      checkout: [produce]
      billing: [consume]

topics:
  shop/orders/placed:
    partitions: 4
    properties: {team: checkout}
    policies:
      backlogSizeQuota: {size: 512M, policy: producer_exception}
    schemas:
      - type: AVRO
        definition:
          type: record
          name: Order
          fields:
            - {name: id, type: long}
            - {name: item, type: string}
    subscriptions: [billing, shipping]
    messages:
      - {key: customer-7, value: {id: 1, item: Café crème}}
      - {key: customer-9, value: {id: 2, item: Tea}, properties: {source: web}}

  # In public/default.
  greetings:
    subscriptions:
      audit:
        properties: {owner: security}
    messages:
      - hello
      - world
