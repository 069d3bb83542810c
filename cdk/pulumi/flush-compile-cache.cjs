// Node writes its compile cache at exit, and a provider is always killed. By this time its modules have loaded.
setImmediate(require('node:module').flushCompileCache);
