accounts:
  me: {}

services:
  stock:
    native: {url: "http://localhost:7430"}

expose:
  - checkpoints: ["stock/*"]

entitle:
  - to: ["account:me"]
    checkpoints: ["stock/*"]
