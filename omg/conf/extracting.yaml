backbone: null # a timm name that replaces the network of every image model
frames_per_second: 2 # for pooled image features; null is every frame
max_broken: 0.1 # the share of unreadable clips past which the job stops
metric: null # ccc, pcc or mse: what settings are chosen by, in place of each paper's own
