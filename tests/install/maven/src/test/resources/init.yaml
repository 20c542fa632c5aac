topics: [from-resource]
