import 'reflect-metadata';
import { Controller, Get, Inject, Injectable, Module, Query } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';

interface Report {
  total: number;
}

@Injectable()
class ReportService {
  async sumOrders(ms: number): Promise<Report> {
    await Promise.resolve();
    let total = 0;
    for (const end = Date.now() + ms; Date.now() < end;) {
      for (let i = 0; i < 1e6; i++) total = (total * 31 + i) | 0; // Line: sumOrders
    }
    return { total };
  }
}

@Controller()
class ReportController {
  constructor(@Inject(ReportService) private readonly reports: ReportService) {}

  @Get('report')
  report(@Query('ms') ms: string): Promise<Report> {
    return this.reports.sumOrders(Number(ms));
  }
}

@Module({ controllers: [ReportController], providers: [ReportService] })
class ShopModule {}

NestFactory.create(ShopModule, { logger: false }).then(async (app) => {
  await app.listen(0, '127.0.0.1');
  console.log(await app.getUrl());
});
