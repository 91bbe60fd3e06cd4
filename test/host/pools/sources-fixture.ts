/** The app names it, and each run has a network of its own. */
export const HUB_PORT = 18_443;

export const MODEL = {
  'config.json': '{}',
  'model.safetensors': 'weights '.repeat(100_000),
  'original/model.pth': 'x',
};
