// Serves the scenarios that ROUTED names. With `intercepted`, each is behind an interceptor.
'use strict';

require('reflect-metadata');
const { Controller, Module, Post } = require('@nestjs/common');
const { NestFactory } = require('@nestjs/core');
const { map } = require('rxjs');

const { pause, routes } = require(process.env.ROUTED);

class ShopController {}
for (const { name, serve } of routes) {
  const { prototype } = ShopController;
  prototype[name] = async () => ({ result: await serve() });
  Post(`${name}/:id`)(prototype, name, Object.getOwnPropertyDescriptor(prototype, name));
}
Controller('shops/:shop')(ShopController);
class ShopModule {}
Module({ controllers: [ShopController] })(ShopModule);

NestFactory.create(ShopModule, { logger: false }).then(async (app) => {
  app.useGlobalGuards({ canActivate: async () => (await pause(), true) });
  if (process.argv[2] === 'intercepted')
    app.useGlobalInterceptors({ intercept: (_context, next) => next.handle().pipe(map((data) => ({ data }))) });
  (await app.listen(0, '127.0.0.1')).keepAliveTimeout = 0;
  console.log(await app.getUrl());
});
